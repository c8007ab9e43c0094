// Usage: scenes SCENE [FRAMES [KERNEL_US [HOST_US]]]. Frame loops with something more to them.
#include "gpu.h"

int cuStreamDestroy_v2(Handle);

static void compute(double us) { for (double until = now_ns() + us * 1000; now_ns() < until;) {} }

static void frame(unsigned us) { OK(launch_busy(us, 0) || cuCtxSynchronize()); }

int main(int count, char **arguments) {
#define IS(scene) (!strcmp(arguments[1], scene))
    int frames = count > 2 ? atoi(arguments[2]) : 100, kernel_us = count > 3 ? atoi(arguments[3]) : 1000;
    int host_us = count > 4 ? atoi(arguments[4]) : 0, value;
    Handle module, stream;
    if (IS("blocking")) setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    start_gpu();
    OK(cuStreamCreate(&stream, 0));
    if (IS("abandons")) OK(cuStreamBeginCapture_v2(stream, 2) || cuStreamDestroy_v2(stream));
    if (IS("server")) compute(400000), OK(launch(load_kernel("load_weights", &module), 0));
    if (IS("reads") || IS("drains")) OK(cuMemAlloc_v2(&counters, 4) || launch(nothing, 0));
    for (int i = 0; i < frames; i++) {
        if (IS("server") && i % 25 == 24) usleep(300000);
        if (IS("hiccup") && i == 60) usleep(100000);
        if (IS("halves") && i == frames / 2) usleep(300000);
        if (IS("halves") && i >= frames / 2) OK(cuDeviceGetAttribute(&value, 13, 0) || launch(nothing, 0));
        if (IS("queries")) TIMES(4) OK(cuDeviceGetAttribute(&value, 13, 0));
        if (IS("queries") && i % 50 == 0) printf("%d\n", value);
        if (IS("crashes") && i == 30) abort();
        if (IS("hangs") && i == 30) frame(4000000);
        if (IS("middle") && i >= frames / 2 && i < frames / 2 + 500) compute(2000);
        if (IS("sleeps")) usleep(host_us);
        if (IS("computes")) compute(host_us);
        if (IS("prints")) printf("%1000d\n", i), fprintf(stderr, "and %d\n", i);
        if (IS("fails")) cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0);
        if (IS("reset") && i % 10 == 9) OK(launch_busy(1, 0) || cuDevicePrimaryCtxReset_v2(0)), advance = 0;
        if (IS("jobs")) TIMES(4) OK(cuMemAlloc_v2(&counters, (8 << 20) + i * 65536));
        if (IS("jobs")) OK(cuDevicePrimaryCtxReset_v2(0)), advance = 0;
        if (IS("loader")) {
            if (!fork()) compute(host_us), _exit(0);
            wait(0);
        }
        if (IS("varies")) OK(launch_busy(20 + rand() % 200, stream));
        else if (IS("reads") || IS("unwinds")) OK(launch_busy(kernel_us, 0));
        else if (IS("drains")) OK(cuMemcpyDtoH_v2(&value, counters, 4));
        else if (IS("blocking")) OK(launch_busy(kernel_us, 0)), compute(host_us);
        else if (IS("compiles")) compute(2000), OK(launch(load_kernel("fresh", &module), 0)), frame(kernel_us);
        else if (!IS("fails")) frame(kernel_us);
        if (IS("reads")) TIMES(2) OK(cuMemcpyDtoH_v2(&value, counters, 4) || cuStreamSynchronize(stream));
    }
    if (IS("unwinds")) TIMES(frames / 5) OK(cuStreamSynchronize(stream));
    OK(cuCtxSynchronize());
}
