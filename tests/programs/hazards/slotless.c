// Run under a small `ulimit -f`. Threads use up the trace, and then another begins a capture.
#include "gpu.h"

static Handle stream;
static pthread_barrier_t barrier;

static void *hold(void *unused) {
    int count;
    cuDeviceGetCount(&count);
    pthread_barrier_wait(&barrier);
    return (void *)(long)pause();
}

static void *begin(void *unused) {
    OK(cuCtxSetCurrent(context) || cuStreamBeginCapture_v2(stream, 2));
    return 0;
}

int main(void) {
    Handle graph;
    pthread_t thread;
    start_gpu();
    OK(cuStreamCreate(&stream, 1) || launch(nothing, stream) || cuCtxSynchronize());
    pthread_barrier_init(&barrier, 0, 2);
    TIMES(40) pthread_create(&thread, 0, hold, 0), pthread_barrier_wait(&barrier);
    pthread_create(&thread, 0, begin, 0);
    pthread_join(thread, 0);
    int launched = launch(nothing, stream);
    printf("%d %d\n", launched, cuStreamEndCapture(stream, &graph));
}
