// Usage: steps STEPS. Each launches 200 different kernels, makes a copy, and waits.
#include "../../../tests/programs/gpu.h"

int main(int count, char **arguments) {
    Handle module, kernels[200];
    char name[160], bytes[64];
    uint64_t buffer;
    start_gpu();
    OK(cuMemAlloc_v2(&buffer, sizeof bytes));
    for (int i = 0; i < 200; i++) {
        sprintf(name, "_ZN5model6layers11elementwiseILi%dENS0_10activationIfEESt5arrayIPcLm3EEEEviT0_T1_", i);
        kernels[i] = load_kernel(name, &module);
    }
    TIMES(atol(arguments[1])) {
        for (int i = 0; i < 200; i++) OK(launch(kernels[i], 0));
        OK(cuMemcpyHtoDAsync_v2(buffer, bytes, sizeof bytes, 0) || cuCtxSynchronize());
    }
}
