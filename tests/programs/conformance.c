// What cuwhy and its tests assume of a driver. The real one and the simulated one must both pass.
#include "gpu.h"

int cuEventElapsedTime(float *, Handle, Handle), cuThreadExchangeStreamCaptureMode(int *);
int cuFuncGetName(const char **, Handle), cuKernelGetName(const char **, Handle), cuFuncGetAttribute(int *, int, Handle);
int cuPointerGetAttributes(unsigned, int *, void **, uint64_t), cuMemHostAlloc(void **, size_t, unsigned);
int cuGraphGetNodes(Handle, Handle *, size_t *), cuGraphNodeGetType(Handle, int *), cuGraphKernelNodeGetParams(Handle, void *);
int cuStreamGetCtx(Handle, Handle *), cuCtxPushCurrent_v2(Handle), cuCtxPopCurrent_v2(Handle *);
#define GIVES(status, call) do { int got = (call); if (got != (status)) wrong++, printf("%s gave %d, not %d\n", #call, got, status); } while (0)

static char ptx[1 << 16];
static int wrong;

static int busy(uint64_t values, unsigned ms, Handle stream) {
    unsigned count = 1, ns = ms * 1000000;
    void *parameters[] = {&values, &count, &ns};
    return cuLaunchKernel(advance, 1, 1, 1, 32, 1, 1, 0, stream, parameters, 0);
}

static int memory_type(void *pointer) {
    int which = 2, type = -1;
    void *place = &type;
    return cuPointerGetAttributes(1, &which, &place, (uint64_t)pointer) ? -1 : type;
}

// Its argument is the test apps' kernels.ptx.
int main(int count, char **arguments) {
    int value, mode = 2;
    Handle module, library, kernel, stream, first, second, graph, node, owner;
    const char *name;
    uint64_t values;
    void *pinned, *address;
    float ms;
    fread(ptx, 1, sizeof ptx - 1, fopen(arguments[1], "r"));
    GIVES(3, cuDeviceGetCount(&value));
    GIVES(0, cuInit(0));
    GIVES(201, cuCtxGetDevice(&value));
    GIVES(201, cuMemAlloc_v2(&values, 4));
    GIVES(101, cuDeviceGet(&value, 99));
    GIVES(1, cuDeviceGetAttribute(&value, 9999, 0));
    GIVES(500, cuGetProcAddress("cuNothing", &address, 11080, 0));
    GIVES(0, cuGetProcAddress_v2("cuNothing", &address, 12000, 0, &value) || address || value != 1);
    start_gpu();
    GIVES(1, cuMemAlloc_v2(&values, 0));
    GIVES(2, cuMemAlloc_v2(&values, 1L << 46));
    GIVES(0, cuMemAlloc_v2(&values, 4) || cuMemsetD8_v2(values, 0, 4) || cuMemHostAlloc(&pinned, 4, 0));
    GIVES(210, 100 * memory_type((void *)values) + 10 * memory_type(pinned) + memory_type(&value));
    GIVES(1, cuMemcpyHtoD_v2(values, ptx, 4 << 20));
    GIVES(0, cuModuleLoadData(&module, ptx) || cuModuleGetFunction(&advance, module, "advance"));
    GIVES(500, cuModuleGetFunction(&kernel, module, "missing"));
    GIVES(0, cuModuleGetFunction(&kernel, module, "advance_locally") || cuFuncGetAttribute(&value, 3, kernel) || value != 1024);
    GIVES(0, cuLibraryLoadData(&library, ptx, 0, 0, 0, 0, 0, 0) || cuLibraryGetKernel(&kernel, library, "advance"));
    GIVES(0, cuKernelGetName(&name, kernel) || cuFuncGetName(&name, advance) || strcmp(name, "advance"));
    GIVES(400, cuFuncGetName(&name, kernel));
    GIVES(1, cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0));
    GIVES(1, cuLaunchKernel(nothing, 0, 1, 1, 32, 1, 1, 0, 0, 0, 0));

    GIVES(0, cuStreamCreate(&stream, 1) || cuEventCreate(&first, 0) || cuEventCreate(&second, 0) || cuCtxSynchronize());
    GIVES(0, cuEventQuery(first));
    GIVES(400, cuEventElapsedTime(&ms, first, second));
    GIVES(0, cuEventRecord(first, stream) || busy(values, 300, stream) || cuEventRecord(second, stream));
    GIVES(600, cuStreamQuery(stream));
    GIVES(600, cuEventQuery(second));
    GIVES(600, cuEventElapsedTime(&ms, first, second));
    GIVES(0, cuStreamSynchronize(stream) || cuEventElapsedTime(&ms, first, second) || ms < 299 || ms > 400);
    GIVES(0, cuMemcpyDtoH_v2(&value, values, 4) || value != 1);

    size_t nodes = 1;
    struct { Handle function; unsigned grid[3], block[3], rest[16]; } parameters;
    GIVES(900, cuStreamBeginCapture_v2(0, 0));
    GIVES(401, cuStreamEndCapture(stream, &graph));
    GIVES(0, cuStreamBeginCapture_v2(stream, 0) || launch(nothing, stream));
    GIVES(0, cuThreadExchangeStreamCaptureMode(&mode) || cuEventQuery(first) || cuThreadExchangeStreamCaptureMode(&mode));
    GIVES(0, cuStreamGetCtx(stream, &owner) || owner != context || cuCtxPushCurrent_v2(owner) || cuCtxGetDevice(&value) || cuCtxPopCurrent_v2(&owner));
    GIVES(0, cuStreamEndCapture(stream, &graph) || cuGraphGetNodes(graph, &node, &nodes) || cuGraphNodeGetType(node, &value) || value);
    GIVES(0, cuGraphKernelNodeGetParams(node, &parameters) || parameters.function != nothing || parameters.block[0] != 32);
    GIVES(0, cuStreamBeginCapture_v2(stream, 0));
    GIVES(900, cuEventQuery(first));
    GIVES(901, cuStreamEndCapture(stream, &graph));

    GIVES(0, busy(0, 1, stream));
    GIVES(700, cuStreamSynchronize(stream));
    GIVES(700, cuMemAlloc_v2(&values, 4));
    return wrong;
}
