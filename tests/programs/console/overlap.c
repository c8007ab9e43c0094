// Usage: overlap SCENARIO. Prints to a slow terminal in ways that do and do not hold up the GPU.
#include "gpu.h"

static volatile int done;

static void *logger(void *unused) {
    while (!done) printf("%9000d\n", 0), usleep(1000);
    return unused;
}

int main(int count, char **arguments) {
    pthread_t thread;
    start_gpu();
    if (!strcmp(arguments[1], "behind-gpu")) {
        TIMES(12) {
            OK(launch_busy(150000, 0));
            printf("%20000d\n", 0);
            OK(cuCtxSynchronize());
        }
        return 0;
    }
    int shares_stream = !strcmp(arguments[1], "behind-logger");
    pthread_create(&thread, 0, logger, 0);
    TIMES(shares_stream ? 40 : 200) {
        OK(launch_busy(2000, 0) || cuCtxSynchronize());
        // With no line end, this only fills the buffer and never writes.
        if (shares_stream) putchar('.');
    }
    OK(cuCtxSynchronize());
    done = 1;
    pthread_join(thread, 0);
}
