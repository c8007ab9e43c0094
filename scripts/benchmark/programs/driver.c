// Driver calls and console writes. With no socket, it makes THREADS x LAUNCHES launches and prints
// its resident memory in bytes while the threads are alive.
#include "worker.h"
#include <dlfcn.h>
#include <pthread.h>

static int (*launch)(void *, int, int, int, int, int, int, int, void *, void *, void *);
static int (*get_device)(int *), (*set_context)(void *), (*synchronize)(void);
static void *driver, *context, *kernel;
static pthread_barrier_t barrier;
static long launches;

#define CALL(name, ...) CHECK(((int (*)())dlsym(driver, #name))(__VA_ARGS__))

static double measure(const char *job) {
    static const char line[] = "frame 1234 done\n";
    int device;
    if (!strcmp(job, "launch")) return NS_EACH(50000, launch(kernel, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0));
    if (!strcmp(job, "query")) return NS_EACH(500000, get_device(&device));
    if (!strcmp(job, "printf")) return NS_EACH(50000, printf("frame %d done\n", i));
    return NS_EACH(20000, CHECK(write(1, line, sizeof line - 1) < 0));
}

static void turn(const char *job, int line) { dprintf(line, "%f", measure(job)); }

static void *work(void *unused) {
    set_context(context);
    for (long i = 0; i < launches; i++) CHECK(launch(kernel, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0));
    CHECK(synchronize());
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

int main(int count, char **arguments) {
    void *module;
    CHECK(!(driver = dlopen("libcuda.so.1", RTLD_NOW)));
    launch = dlsym(driver, "cuLaunchKernel");
    get_device = dlsym(driver, "cuCtxGetDevice");
    set_context = dlsym(driver, "cuCtxSetCurrent");
    synchronize = dlsym(driver, "cuCtxSynchronize");
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CHECK(set_context(context));
    CALL(cuModuleLoadData, &module,
         ".version 6.4\n.target sm_52\n.address_size 64\n.visible .entry nothing() { ret; }");
    CALL(cuModuleGetFunction, &kernel, module, "nothing");
    if (count < 3) return serve(turn), 0;

    int threads = atoi(arguments[1]);
    launches = atol(arguments[2]);
    pthread_barrier_init(&barrier, 0, threads + 1);
    for (pthread_t thread; threads--;) pthread_create(&thread, 0, work, 0);
    pthread_barrier_wait(&barrier);
    long pages;
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages) != 1);
    printf("%ld\n", pages * getpagesize());
}
