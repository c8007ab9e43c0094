// For daemon.py.
#include "gpu.h"

void *volatile kept;

void work(void) {
    for (start_gpu();;) launch_busy(200, 0), cuCtxSynchronize();
}

void tear_down(void) {
    for (int bytes = 200; bytes < 1000; bytes += 16) TIMES(20) kept = memset(malloc(bytes), 'x', bytes);
    usleep(300000);
}
