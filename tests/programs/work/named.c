// Launches a kernel with the name that it is given, and fails to once.
#include "gpu.h"

int main(int count, char **arguments) {
    Handle module;
    start_gpu();
    Handle kernel = load_kernel(arguments[1], &module);
    OK(launch(kernel, 0));
    cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0);
}
