// Makes a launch that the driver refuses. With an argument, it asks a slow question in each frame.
#include "gpu.h"

__attribute__((noinline)) static int draw_frame(void) {
    return !cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0);
}

int main(int count, char **arguments) {
    start_gpu();
    if (count == 1) return draw_frame();
    TIMES(1000) OK(cuDeviceGetAttribute(&count, 13, 0) || launch(nothing, 0) || cuCtxSynchronize());
    printf("%d\n", count);
}
