// Usage: midway COMMAND. Runs the shell command after its first launch, and then goes on with
// 300,000 more, a new thread and a new kernel.
#include "gpu.h"

static void *late(void *unused) {
    Handle module;
    OK(cuCtxSetCurrent(context) || launch(load_kernel("late", &module), 0));
    return unused;
}

int main(int count, char **arguments) {
    pthread_t thread;
    start_gpu();
    OK(launch(nothing, 0) || system(arguments[1]));
    TIMES(300000) OK(launch(nothing, 0));
    OK(pthread_create(&thread, 0, late, 0) || pthread_join(thread, 0));
    puts("done");
}
