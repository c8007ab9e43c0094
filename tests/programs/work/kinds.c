// Every kind of launch and copy, on two devices, with a capture and a reused handle.
#include "gpu.h"

int main(void) {
    Handle stream, library, kernel, module, graph, executable, second;
    start_gpu();
    OK(cuStreamCreate(&stream, 0));
    OK(cuLibraryLoadData(&library, PTX_START ".visible .entry _Z5scaleIfEvPT_() { ret; }", 0, 0, 0, 0, 0, 0));
    OK(cuLibraryGetKernel(&kernel, library, "_Z5scaleIfEvPT_"));
    Config config = {{7, 6, 5}, {4, 3, 2}, 64, stream};
    TIMES(3) OK(cuLaunchKernelEx(&config, kernel, 0, 0));
    TIMES(2) OK(cuLaunchCooperativeKernel(kernel, 2, 1, 1, 64, 1, 1, 0, stream, 0));
    OK(cuLaunchKernel_ptsz(nothing, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0));

    OK(cuStreamBeginCapture_v2(stream, 0));
    TIMES(4) OK(launch(nothing, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    TIMES(5) OK(cuGraphLaunch(executable, stream));

    OK(launch(load_kernel("before", &module), 0));
    OK(cuModuleUnload(module));
    TIMES(2) OK(launch(load_kernel("after", &module), 0));

    char bytes[1000];
    uint64_t buffer;
    OK(cuMemAlloc_v2(&buffer, sizeof bytes));
    OK(cuMemcpyHtoD_v2(buffer, bytes, 1000));
    TIMES(100) OK(cuMemcpyHtoDAsync_v2(buffer, bytes, times_, stream) || cuMemsetD8Async(buffer, 0, 9, 0));
    OK(cuMemcpyDtoH_v2(bytes, buffer, 30));

    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxSetCurrent(second));
    OK(launch(load_kernel("elsewhere", &module), 0));
    return cuCtxSynchronize();
}
