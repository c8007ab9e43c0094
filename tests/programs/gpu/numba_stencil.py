"""A Numba kernel that is given host arrays, so that each call copies them there and back."""

import numpy
from numba import cuda

# Some versions of Numba need this alias, which NumPy has dropped.
numpy.row_stack = numpy.vstack


@cuda.jit
def smooth(source, target):
    index = cuda.grid(1)
    if 0 < index < source.size - 1:
        target[index] = (source[index - 1] + source[index] + source[index + 1]) / 3


first = numpy.linspace(0, 1, 1 << 22, dtype=numpy.float32) ** 2
second = first.copy()
for _ in range(100):
    smooth[first.size // 256, 256](first, second)
    first, second = second, first
print(f"{first.sum():.0f}")
