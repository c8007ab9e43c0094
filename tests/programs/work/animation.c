// Usage: animation NAME [KERNEL_US]. Frames on two streams, marked by a kernel of that name. One
// frame stalls right after it, where a pointer can find it, and with no KERNEL_US one launch fails.
#include "gpu.h"

int main(int count, char **arguments) {
    Handle module, streams[2];
    start_gpu();
    Handle named = load_kernel(arguments[1], &module);
    OK(cuStreamCreate(&streams[0], 0) || cuStreamCreate(&streams[1], 0));
    for (int frame = 0; frame < 60; frame++) {
        OK(launch(named, streams[0]));
        if (frame == 40) usleep(100000), printf("frame %d\n", frame), fflush(stdout);
        OK(launch_busy(count > 2 ? atoi(arguments[2]) : 500, streams[0]) || launch_busy(200, streams[1]));
        OK(cuCtxSynchronize());
    }
    if (count == 2) cuLaunchKernel(named, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0);
}
