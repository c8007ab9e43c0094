// A driver that is both very old and very new: it lacks nearly everything, cannot name a kernel,
// and has a function, and a version of a function, that no table knows.
#include <stdint.h>
#include <string.h>

int cuInit(unsigned flags) { return 0; }
int cuModuleGetFunction(int64_t *kernel, int64_t module, const char *name) { return *kernel = 8, 0; }
int cuLaunchKernel(int64_t kernel) { return 0; }
int cuMemcpy2D_v9(int64_t junk) { return junk != 1; }

typedef struct { char bytes[64]; } Shared;
int cuIpcOpenMemHandle_v2(int64_t *pointer, Shared handle, unsigned flags) {
    return flags != 1 || memchr(handle.bytes, 7, 64) != &handle.bytes[63];
}

static int future(int64_t a, double x, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f, int64_t g, int64_t h, int64_t i,
                  int64_t j, int64_t k, int64_t l, float y, int64_t m, int64_t *sum) {
    *sum = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l + 13 * m + x * y;
    return 0;
}

static int future_launch(int64_t junk) { return junk != 1; }

int cuGetProcAddress(const char *name, void **function, int version, int64_t flags) {
    if (version < 99000) return 500;
    *function = strcmp(name, "cuLaunchKernelEx") ? (void *)future : (void *)future_launch;
    return 0;
}
