// A daemon that has closed stdout, and a thread that goes on writing to it.
#include "gpu.h"

static volatile int done;

static void *logger(void *unused) {
    while (!done) EXPECT(write(1, "private words\n", 14) < 0 && errno == EBADF);
    return unused;
}

int main(void) {
    pthread_t thread;
    close(1);
    pthread_create(&thread, 0, logger, 0);
    start_gpu();
    TIMES(1000000) OK(launch(nothing, 0));
    done = 1;
    return pthread_join(thread, 0);
}
