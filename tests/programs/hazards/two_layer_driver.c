// As under WSL: a libcuda.so.1 that loads another, and looks up each function in it by name.
#include <dlfcn.h>

#define FORWARD(name)                                                                      \
    int name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) { \
        return ((int (*)())dlsym(dlopen(INNER, RTLD_NOW), #name))(a, b, c, d, e, f, g, h, i, j, k);    \
    }

FORWARD(cuInit) FORWARD(cuDevicePrimaryCtxRetain) FORWARD(cuCtxSetCurrent) FORWARD(cuModuleLoadData)
FORWARD(cuModuleGetFunction) FORWARD(cuLaunchKernel) FORWARD(cuCtxSynchronize)
