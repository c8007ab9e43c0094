// A global capture on one thread survives whatever the shim does on another.
#include "gpu.h"

static void *other(void *stream) {
    OK(cuCtxSetCurrent(context));
    TIMES(3000) OK(launch_busy(20, stream));
    return (void *)(long)cuStreamSynchronize(stream);
}

int main(void) {
    Handle captured, free_running, graph;
    pthread_t thread;
    start_gpu();
    OK(cuStreamCreate(&captured, 1) || cuStreamCreate(&free_running, 1) || launch_busy(1, 0));
    OK(cuStreamBeginCapture_v2(captured, 0));
    pthread_create(&thread, 0, other, free_running);
    TIMES(100) OK(launch(nothing, captured));
    pthread_join(thread, 0);
    printf("%d\n", cuStreamEndCapture(captured, &graph));
}
