// Made the trace in tests/traces/1: something of every kind that the format holds.
#include "gpu.h"

int main(void) {
    Handle stream, graph, executable;
    static char bytes[1 << 17];
    uint64_t buffer;
    int value;
    start_gpu();
    OK(cuStreamCreate(&stream, 0) || cuMemAlloc_v2(&buffer, sizeof bytes));
    OK(cuStreamBeginCapture_v2(stream, 0) || launch(nothing, stream) || launch(nothing, stream));
    OK(cuStreamEndCapture(stream, &graph) || cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (int frame = 0; frame < 30; frame++) {
        TIMES(100) OK(cuCtxGetDevice(&value));
        OK(cuMemcpyHtoD_v2(buffer, bytes, sizeof bytes) || cuGraphLaunch(executable, stream));
        OK(launch_busy(1000, stream) || cuStreamSynchronize(stream));
        if (frame % 10 == 0) cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0);
        if (frame == 15) usleep(250000);
        printf("frame %d\n", frame), fflush(stdout);
    }
}
