// Return values and errno, from writes that succeed and fail, and around CUDA calls.
#include "gpu.h"

#define SHOW(call)                                       \
    do {                                                 \
        errno = 77;                                      \
        long result = (call);                            \
        dprintf(log, "%s: %ld, %d\n", #call, result, errno); \
    } while (0)

int main(void) {
    int log = dup(1), ends[2], device;
    SHOW(write(1, "early\n", 6));
    SHOW(cuCtxGetDevice(&device));
    start_gpu();
    errno = 77;
    TIMES(100000) EXPECT(!launch(nothing, 0) && errno == 77);
    SHOW(cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0));
    SHOW(fputs("text\n", stderr));

    dup2(open("/dev/full", O_WRONLY), 1);
    usleep(20000);
    SHOW(write(1, "x", 1));
    SHOW(fputs("text", stdout));
    SHOW(fflush(stdout));

    OK(pipe2(ends, O_NONBLOCK));
    dup2(ends[1], 1);
    static char large[1 << 20];
    SHOW(write(1, large, sizeof large));
    SHOW(write(1, large, sizeof large));
    close(1);
    usleep(20000);
    SHOW(write(1, "x", 1));

    close(ends[0]);
    dup2(ends[1], 2);
    fputs("this raises SIGPIPE", stderr);
}
