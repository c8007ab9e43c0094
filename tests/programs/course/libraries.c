// Stands in for cuFFT, NCCL and EGL, and without PLUGIN is a program that uses them.
#include "gpu.h"

typedef struct { char bytes[128]; } Id;
int cufftPlan1d(int *, int, int, int), cufftPlanMany(int *, int, int *, int *, int, int, int *, int, int, int, int);
int cufftExecC2C(int), cufftDestroy(int), ncclCommInitRank(Handle *, int, Id, int);
void *eglGetProcAddress(const char *);
int cuGraphicsGLRegisterBuffer(Handle *, unsigned, unsigned);

#ifdef PLUGIN
static unsigned bound = 7;
static void bind(unsigned target, unsigned name) { bound = name; }
static void get_integer(unsigned which, unsigned *value) { *value = bound; }
static void get_parameter(unsigned target, unsigned which, unsigned *value) { *value = bound != 3 ? 0 : which == 0x8765 ? 0x88e8 : 4096; }
static long upload(int a, int b, int c, int d, int e, int f, int g, int h, long last) { return last; }

int cufftPlan1d(int *plan, int size, int type, int batch) { return size < 0 ? 8 : (usleep(2000), launch(nothing, 0), 0); }
int cufftPlanMany(int *plan, int rank, int *sizes, int *a, int b, int c, int *d, int e, int f, int type, int batch) { return batch != 5; }
int cufftExecC2C(int plan) { return launch_busy(300, 0); }
int cufftDestroy(int plan) { return 0; }
int ncclCommInitRank(Handle *communicator, int ranks, Id id, int rank) { return id.bytes[127] != 9 || rank != 1; }
void *eglGetProcAddress(const char *name) {
#define OFFER(wanted, function) if (!strcmp(name, wanted)) return function
    OFFER("glBindBuffer", bind); OFFER("glGetIntegerv", get_integer); OFFER("glGetBufferParameteriv", get_parameter); OFFER("glTexSubImage2D", upload);
    return 0;
}
#else
int main(int count, char **arguments) {
    long (*upload)(int, int, int, int, int, int, int, int, long) = eglGetProcAddress("glTexSubImage2D");
    EXPECT(upload(1, 2, 3, 4, 5, 6, 7, 8, 1L << 40) == 1L << 40 && !eglGetProcAddress("glReadPixels"));
    if (count > 1) return 0;
    int plan, sizes[] = {64, 32}, bound;
    Handle handle;
    start_gpu();
    OK(ncclCommInitRank(&handle, 2, (Id){.bytes[127] = 9}, 1));
    // The real driver opens and closes this library as it registers a buffer of EGL's.
    Handle other_gl = dlopen("libGL.so.1", RTLD_NOW);
    OK(!other_gl || dlclose(other_gl) || cuGraphicsGLRegisterBuffer(&handle, 3, 0));
    ((void (*)(unsigned, int *))eglGetProcAddress("glGetIntegerv"))(0, &bound);
    EXPECT(bound == 7 && cufftPlan1d(&plan, -1, 0x29, 1) == 8);
    OK(cufftPlanMany(&plan, 2, sizes, 0, 1, 0, 0, 1, 0, 0x2a, 5));
    TIMES(50) {
        OK(cufftPlan1d(&plan, 4096, 0x29, 1) || cufftExecC2C(plan) || cuCtxSynchronize() || cufftDestroy(plan));
        upload(1, 2, 3, 4, 5, 6, 7, 8, 9);
    }
}
#endif
