// Usage: endless FILE. Launches on three threads for ever. After each launch, its thread's word in
// the file holds how many that thread has made.
#include "gpu.h"
#include <sys/mman.h>

static void *work(void *count) {
    OK(cuCtxSetCurrent(context));
    for (int device;; ++*(volatile long *)count) OK(launch(nothing, 0) || cuCtxGetDevice(&device));
}

int main(int count, char **arguments) {
    long *counts = mmap(0, 24, PROT_READ | PROT_WRITE, MAP_SHARED, open(arguments[1], O_RDWR), 0);
    pthread_t thread;
    start_gpu();
    pthread_create(&thread, 0, work, counts);
    pthread_create(&thread, 0, work, counts + 1);
    puts("started"), fflush(stdout);
    work(counts + 2);
}
