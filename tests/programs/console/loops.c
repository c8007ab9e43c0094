// Usage: loops SCENARIO. Frame loops that print to a slow terminal, and wait in different ways.
#include "gpu.h"

static Handle streams[6], event;
static volatile int done;

static void print(void) { printf("%1000d\n", 0); }

static void *one_frame(void *unused) {
    OK(cuCtxSetCurrent(context) || launch_busy(200, 0) || cuCtxSynchronize());
    return unused;
}

static void *keep_busy(void *unused) {
    OK(cuCtxSetCurrent(context));
    while (!done) OK(launch_busy(20000, streams[1]) || cuStreamSynchronize(streams[1]));
    return unused;
}

int main(int count, char **arguments) {
#define IS(scenario) (!strcmp(arguments[1], scenario))
    pthread_t thread;
    start_gpu();
    for (int i = 0; i < 6; i++) OK(cuStreamCreate(streams + i, 1) || launch_busy(1, streams[i]));
    OK(cuEventCreate(&event, 0));
    if (IS("banner")) TIMES(3000) fputs("starting\n", stderr);
    if (IS("shared-gpu")) pthread_create(&thread, 0, keep_busy, 0);
    TIMES(200) {
        if (IS("thread-a-frame")) {
            OK(pthread_create(&thread, 0, one_frame, 0) || pthread_join(thread, 0));
            print();
            continue;
        }
        OK(launch_busy(IS("hidden-poll") ? 12000 : 200, streams[0]) || cuEventRecord(event, streams[0]));
        if (IS("hidden-poll")) print(), cuStreamSynchronize(streams[2]);
        if (IS("poll") || IS("hidden-poll")) while (cuStreamQuery(streams[0])) {}
        else if (IS("event-poll")) while (cuEventQuery(event)) {}
        else OK(cuStreamSynchronize(streams[0]));
        if (!IS("hidden-poll")) print();
    }
    done = 1;
    if (IS("shared-gpu")) pthread_join(thread, 0);
}
