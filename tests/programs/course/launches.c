// For launches.py.
#include "gpu.h"

void start(void) { start_gpu(); }

void launch_often(int count) { TIMES(count) OK(launch(nothing, 0)); }
