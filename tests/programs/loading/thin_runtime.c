// Stands in for libcudart, which refuses to run on a simulated driver.
#include "gpu.h"

static __thread int last_error;
static int keep(int status) { return status ? last_error = status : 0; }

int cudaFree(void *pointer) { return start_gpu(), 0; }
int cudaGetDevice(int *device) { return keep(cuCtxGetDevice(device)); }
int cudaSetDevice(int device) { return keep(device ? 101 : 0); }
int cudaMalloc(uint64_t *pointer, size_t bytes) { return keep(cuMemAlloc_v2(pointer, bytes)); }
int cudaMemcpy(uint64_t to, void *from, size_t bytes) { return keep(cuMemcpyHtoD_v2(to, from, bytes)); }
int cudaMemcpyAsync(uint64_t to, void *from, size_t bytes) { return keep(cuMemcpyHtoDAsync_v2(to, from, bytes, 0)); }
int cudaGetDeviceProperties_v2(int *clock) { return keep(cuDeviceGetAttribute(clock, 13, 0)); }
int cudaLaunchKernel(unsigned threads) { return keep(cuLaunchKernel(nothing, 1, 1, 1, threads, 1, 1, 0, 0, 0, 0)); }

int cudaGetLastError(void) {
    int status = last_error;
    return last_error = 0, status;
}
