// The driver refuses these, so the shim must not read through them.
#include "gpu.h"

int main(void) {
    Handle result, junk = (Handle)8;
    printf("%d\n", cuLaunchKernelEx(junk, junk, 0, 0));
    start_gpu();
    OK(launch(nothing, 0));
    printf("%d %d\n", cuLaunchKernelEx(0, nothing, 0, 0), launch(junk, 0));
    printf("%d %d\n", launch(nothing, junk), launch(0, 0));
    printf("%d %d\n", cuModuleGetFunction(0, junk, "name"), cuModuleGetFunction(&result, junk, 0));
    printf("%d %d\n", cuGetProcAddress(0, &result, 12000, 0), cuGetProcAddress("cuInit", 0, 12000, 0));
    printf("%d %d\n", cuCtxGetDevice(0), cuDeviceGetAttribute((int *)&result, -1, 0));
    printf("%zd\n", write(1, junk, 5));
}
