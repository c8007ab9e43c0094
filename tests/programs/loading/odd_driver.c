// A driver that is both very old and very new: it lacks nearly everything, cannot name a kernel,
// and has a function, and a version of a function, that no table knows.
#include <string.h>

int cuInit(unsigned flags) { return 0; }
int cuModuleGetFunction(long *kernel, long module, const char *name) { return *kernel = 8, 0; }
int cuLaunchKernel(long kernel) { return 0; }
int cuMemcpy2D_v9(long junk) { return junk != 1; }

static int future(long a, double x, long b, long c, long d, long e, long f, long g, long h, long i,
                  long j, long k, long l, float y, long m, long *sum) {
    *sum = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m + x * y;
    return 0;
}

static int future_launch(long junk) { return junk != 1; }

int cuGetProcAddress(const char *name, void **function, int version, long flags) {
    if (version < 99000) return 500;
    *function = strcmp(name, "cuLaunchKernelEx") ? (void *)future : (void *)future_launch;
    return 0;
}
