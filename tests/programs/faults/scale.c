// Usage: scale SCENARIO COUNT. Prints its resident bytes after a tenth of the work, and at the end.
#include "gpu.h"

static pthread_barrier_t barrier;

static void show_memory(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    printf("%ld\n", pages * getpagesize());
}

static void *work(void *stays) {
    int device;
    OK(cuCtxSetCurrent(context));
    TIMES(10) OK(launch(nothing, 0) || cuCtxGetDevice(&device));
    if (stays) pthread_barrier_wait(&barrier), pause();
    return 0;
}

int main(int unused, char **arguments) {
    long count = atol(arguments[2]);
    char scenario = arguments[1][0], name[64];
    pthread_t thread;
    Handle module;
    int device;
    start_gpu();
    pthread_barrier_init(&barrier, 0, scenario == 'l' ? count + 1 : 1);
    for (long i = 0; i < count; i++) {
        if (i == count / 10) show_memory();
        if (scenario == 'l') OK(pthread_create(&thread, 0, work, &barrier));           // live
        if (scenario == 's') OK(pthread_create(&thread, 0, work, 0) || pthread_join(thread, 0)); // short
        if (scenario == 'c') OK(i % 10 ? cuCtxGetDevice(&device) : launch(nothing, 0)); // calls
        if (scenario == 'g') OK(cuLaunchKernel(nothing, i + 1, 1, 1, 32, 1, 1, 0, 0, 0, 0)); // grids
        if (scenario == 'k') {                                                          // kernels
            snprintf(name, sizeof name, "kernel_%ld", i);
            OK(launch(load_kernel(name, &module), 0));
        }
    }
    pthread_barrier_wait(&barrier);
    show_memory();
}
