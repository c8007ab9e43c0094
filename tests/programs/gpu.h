// Enough of the driver API for the test programs, so that they need no toolkit.
#ifdef _WIN32
#include "windows/win.h"
#define DRIVER "nvcuda.dll"
#else
#define DRIVER "libcuda.so.1"
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static inline double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}
#endif

#ifdef __cplusplus
extern "C" {
#endif
typedef void *Handle;
typedef struct { unsigned grid[3], block[3], shared; Handle stream; void *attributes; unsigned count; } Config;
typedef int Launch(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void **, void **);
Launch cuLaunchKernel, cuLaunchKernel_ptsz;
int cuLaunchCooperativeKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void **);
int cuLaunchKernelEx(const Config *, Handle, void **, void **);
int cuInit(unsigned), cuDeviceGet(int *, int), cuDeviceGetCount(int *), cuDeviceGetAttribute(int *, int, int);
int cuDevicePrimaryCtxRetain(Handle *, int), cuDevicePrimaryCtxReset_v2(int), cuCtxSetCurrent(Handle);
int cuCtxGetDevice(int *), cuCtxSynchronize(void);
int cuModuleLoadData(Handle *, const char *), cuModuleGetFunction(Handle *, Handle, const char *), cuModuleUnload(Handle);
int cuLibraryLoadData(Handle *, const char *, void *, void *, unsigned, void *, void *, unsigned);
int cuLibraryGetKernel(Handle *, Handle, const char *);
int cuMemAlloc_v2(uint64_t *, size_t), cuMemFree_v2(uint64_t), cuMemsetD8_v2(uint64_t, unsigned char, size_t);
int cuMemcpyHtoD_v2(uint64_t, const void *, size_t), cuMemcpyDtoH_v2(void *, uint64_t, size_t);
int cuMemcpyHtoDAsync_v2(uint64_t, const void *, size_t, Handle), cuMemsetD8Async(uint64_t, unsigned char, size_t, Handle);
int cuStreamCreate(Handle *, unsigned), cuStreamSynchronize(Handle), cuStreamQuery(Handle);
int cuEventCreate(Handle *, unsigned), cuEventRecord(Handle, Handle), cuEventSynchronize(Handle), cuEventQuery(Handle);
int cuStreamBeginCapture_v2(Handle, int), cuStreamEndCapture(Handle, Handle *);
int cuGraphInstantiateWithFlags(Handle *, Handle, uint64_t), cuGraphLaunch(Handle, Handle);
int cuGetProcAddress(const char *, void *, int, uint64_t), cuGetProcAddress_v2(const char *, void *, int, uint64_t, int *);
#ifdef __cplusplus
}
#endif

#define OK(call)                                                   \
    ({                                                             \
        int status_ = (call);                                      \
        if (status_) {                                             \
            fprintf(stderr, "%s gave %d\n", #call, status_);       \
            exit(99);                                              \
        }                                                          \
    })
#define EXPECT(condition) OK(!(condition))
#define TIMES(count) for (long times_ = (count); times_ > 0; times_--)
#define PTX_START ".version 6.4\n.target sm_52\n.address_size 64\n"

static Handle context, nothing, advance;
static uint64_t counters;

static inline Handle load_kernel(const char *name, Handle *module) {
    char ptx[512];
    Handle kernel;
    snprintf(ptx, sizeof ptx, PTX_START ".visible .entry %s() { ret; }", name);
    OK(cuModuleLoadData(module, ptx));
    OK(cuModuleGetFunction(&kernel, *module, name));
    return kernel;
}

static inline void start_gpu(void) {
    Handle module;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    nothing = load_kernel("nothing", &module);
}

static inline int launch(Handle kernel, Handle stream) {
    return cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, stream, 0, 0);
}

// Keeps the simulated GPU busy, through the twin of the test apps' kernel.
static inline int launch_busy(unsigned microseconds, Handle stream) {
    Handle module;
    if (!advance) advance = load_kernel("advance", &module), cuMemAlloc_v2(&counters, 4);
    unsigned count = 1, ns = microseconds * 1000;
    void *parameters[] = {&counters, &count, &ns};
    return cuLaunchKernel(advance, 1, 1, 1, 1, 1, 1, 0, stream, parameters, 0);
}

#ifndef _WIN32
static inline int status_of(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child);
    return status;
}
#endif
