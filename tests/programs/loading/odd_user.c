// Uses odd_driver.c.
#include "gpu.h"

int main(void) {
    void *driver = dlopen(DRIVER, RTLD_NOW);
#define CALL(name, ...) OK(((int (*)())dlsym(driver, #name))(__VA_ARGS__))
    Handle kernel;
    CALL(cuInit, 0);
    CALL(cuModuleGetFunction, &kernel, 0LL, "_Z3oldv");
    TIMES(7) CALL(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, 0LL, 0LL, 0LL);
    CALL(cuMemcpy2D_v9, 1LL);
    struct { char bytes[64]; } by_value = {.bytes[63] = 7};
    CALL(cuIpcOpenMemHandle_v2, &kernel, by_value, 1);

    int (*future)(int64_t, double, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, float, int64_t, int64_t *);
    int (*future_launch)(int64_t);
    int64_t sum;
    CALL(cuGetProcAddress, "cuFutureThing", &future, 99000, 0LL);
    CALL(cuGetProcAddress, "cuLaunchKernelEx", &future_launch, 99000, 0LL);
    // At every place in a page of the stack.
    for (int bytes = 16; bytes <= 4096; bytes += 16) {
        volatile char below[bytes];
        below[0] = 0;
        OK(future(1, 2.5, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 4, 13, &sum));
        EXPECT(sum == 829);
    }
    OK(future_launch(1));
    printf("%d\n", (int)sum);
}
