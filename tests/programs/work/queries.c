// Usage: queries SCENARIO.
#include "gpu.h"

int main(int count, char **arguments) {
    int value;
    start_gpu();
    if (!strcmp(arguments[1], "hidden")) {
        TIMES(40) OK(launch_busy(20000, 0) || cuDeviceGetAttribute(&value, 13, 0) || cuCtxSynchronize());
    } else {
        // A cheap attribute is asked for all the time, and a dear one now and then.
        TIMES(100) {
            TIMES(10000) OK(cuDeviceGetAttribute(&value, 16, 0));
            OK(cuDeviceGetAttribute(&value, 13, 0) || launch(nothing, 0) || cuCtxSynchronize());
        }
    }
}
