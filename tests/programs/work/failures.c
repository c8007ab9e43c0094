// Usage: failures SCENARIO. As a plugin, `run` probes like a library does.
#include "gpu.h"

int run(long launches) {
    int value;
    start_gpu();
    EXPECT(cuDeviceGetAttribute(&value, 200, 0) == 1);
    TIMES(launches) OK(launch(nothing, 0));
    return 0;
}

#ifndef PLUGIN
int main(int count, char **arguments) {
    int device;
    uint64_t buffer;
    if (!strcmp(arguments[1], "probe")) return run(1);
    OK(cuInit(0));
    EXPECT(cuCtxGetDevice(&device) == 201);
    start_gpu();
    OK(launch_busy(2000, 0));
    while (cuStreamQuery(0) == 600) {}
    if (!strcmp(arguments[1], "retry")) {
        EXPECT(cuMemAlloc_v2(&buffer, 9ul << 30) == 2);
        OK(cuMemAlloc_v2(&buffer, 5ul << 30));
    } else if (!strcmp(arguments[1], "no-retry")) {
        EXPECT(cuMemAlloc_v2(&buffer, 9ul << 30) == 2);
        OK(cuMemAlloc_v2(&buffer, 64));
    } else if (!strcmp(arguments[1], "fault")) {
        counters = 8;
        OK(launch_busy(1, 0));
        EXPECT(cuCtxSynchronize() == 700);
        TIMES(5) EXPECT(launch(nothing, 0) == 700 && cuCtxSynchronize() == 700);
    }
}
#endif
