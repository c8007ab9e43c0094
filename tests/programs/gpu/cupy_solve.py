"""CuPy with cuBLAS, cuFFT, cuSOLVER and Thrust."""

import cupy
import numpy

matrix = cupy.asarray(numpy.random.default_rng(0).random((256, 256))) + 256 * cupy.eye(256)
total = cupy.zeros(())
for _ in range(20):
    solved = cupy.linalg.solve(matrix @ matrix.T, matrix)
    total += cupy.sort(cupy.abs(cupy.fft.fft2(solved)).ravel())[-1]
print(f"{float(total):.9f}")
