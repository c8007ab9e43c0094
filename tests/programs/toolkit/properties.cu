// With no driver, every call fails at once.
#include <cuda_runtime_api.h>
#include <stdio.h>

extern "C" int run(long) {
    cudaDeviceProp properties;
    int status = 0;
    for (int i = 0; i < 500; i++) status = cudaGetDeviceProperties(&properties, 0);
    // A mention of a name does not make this function the runtime's.
    return printf("%s gave %d: %s\n", "cudaMalloc", status, cudaGetErrorName((cudaError_t)status)) < 0;
}

#ifndef PLUGIN
int main() { return run(0); }
#endif
