// Reaches one place in a framework, which is thin_runtime.c, from two stacks of the same depth.
#include "gpu.h"

int cudaGetDeviceProperties_v2(int *);
static int clock_rate;

__attribute__((noipa)) static void at_start(void) { OK(cudaGetDeviceProperties_v2(&clock_rate)); }
__attribute__((noipa)) static void in_loop(void) { OK(cudaGetDeviceProperties_v2(&clock_rate)); }

int main(void) {
    start_gpu();
    at_start();
    TIMES(500) in_loop(), OK(launch(nothing, 0));
}
