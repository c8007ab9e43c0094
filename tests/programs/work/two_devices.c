// Launches into the second device's stream from the first, and then into a stream of the first that
// has the same handle.
#include "gpu.h"

int cuStreamDestroy_v2(Handle);

static Handle find_kernel(const char *name) {
    Handle library, kernel;
    OK(cuLibraryLoadData(&library, PTX_START ".visible .entry abroad() { ret; } .visible .entry at_home() { ret; }", 0, 0, 0, 0, 0, 0));
    OK(cuLibraryGetKernel(&kernel, library, name));
    return kernel;
}

int main(void) {
    Handle second, far, near;
    int device;
    start_gpu();
    Handle abroad = find_kernel("abroad"), at_home = find_kernel("at_home");
    OK(cuDevicePrimaryCtxRetain(&second, 1) || cuCtxSetCurrent(second) || cuStreamCreate(&far, 0) || cuCtxSetCurrent(context));
    TIMES(100) OK(launch(abroad, far));
    OK(cuCtxGetDevice(&device) || device);
    OK(cuStreamDestroy_v2(far) || cuStreamCreate(&near, 0) || near != far);
    TIMES(100) OK(launch(at_home, near));
    return cuCtxSynchronize();
}
