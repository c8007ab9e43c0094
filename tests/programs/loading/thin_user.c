// Uses thin_runtime.c.
#include "gpu.h"

int cudaFree(void *), cudaGetDevice(int *), cudaSetDevice(int), cudaMalloc(uint64_t *, size_t), cudaGetLastError(void);
int cudaMemcpy(uint64_t, void *, size_t), cudaGetDeviceProperties_v2(int *), cudaLaunchKernel(unsigned);
int cudaMemcpyAsync(uint64_t, void *, size_t);

int main(void) {
    int value;
    uint64_t buffer;
    OK(cudaFree(0));
    OK(cudaMalloc(&buffer, 4));
    OK(cudaMemcpy(buffer, &value, 4));
    TIMES(100000) OK(cudaGetDevice(&value));
    TIMES(100) OK(cudaGetDeviceProperties_v2(&value) || cudaLaunchKernel(32));
    TIMES(1000) OK(cudaLaunchKernel(32) || cudaMemcpyAsync(buffer, &value, 4));
    TIMES(2) EXPECT(cudaMemcpyAsync(buffer, &value, 400) == 1);
    TIMES(3) EXPECT(cudaLaunchKernel(2048) == 1 && cudaGetLastError() == 1);
    EXPECT(cudaSetDevice(9) == 101);
}
