// A kernel whose name would clear a terminal.
#include "gpu.h"

int main(void) {
    Handle module;
    start_gpu();
    Handle kernel = load_kernel("evil\033[2J\r\007", &module);
    OK(launch(kernel, 0));
    cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0);
}
