// Makes as many launches as its argument says, 7 by default.
#include "gpu.h"

int run(long launches) {
    start_gpu();
    TIMES(launches) OK(launch(nothing, 0));
    return cuCtxSynchronize();
}

#ifndef PLUGIN
int main(int count, char **arguments) { return run(count > 1 ? atol(arguments[1]) : 7); }
#endif
