// Uses odd_driver.c.
#include "gpu.h"

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
#define CALL(name, ...) OK(((int (*)())dlsym(driver, #name))(__VA_ARGS__))
    Handle kernel;
    CALL(cuInit, 0);
    CALL(cuModuleGetFunction, &kernel, 0L, "_Z3oldv");
    TIMES(7) CALL(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, 0L, 0L, 0L);
    CALL(cuMemcpy2D_v9, 1L);

    int (*future)(long, double, long, long, long, long, long, long, long, long, long, long, long, float, long, long *);
    int (*future_launch)(long);
    long sum;
    CALL(cuGetProcAddress, "cuFutureThing", &future, 99000, 0L);
    CALL(cuGetProcAddress, "cuLaunchKernelEx", &future_launch, 99000, 0L);
    TIMES(3) OK(future(1, 2.5, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 4, 13, &sum));
    OK(future_launch(1));
    printf("%ld\n", sum);
}
