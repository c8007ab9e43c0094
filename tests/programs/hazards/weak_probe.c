// A program with no CUDA finds none.
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int cuInit(unsigned), cudaMalloc(void **, size_t);

int main(void) { printf("%d %d %d\n", !cuInit, !cudaMalloc, !dlsym(0, "cuLaunchKernel")); }
