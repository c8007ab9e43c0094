// An ordinary program: every kind of launch and copy, two streams, a graph, and a checked result.
#include <cstdio>
#include <cuda_runtime.h>
#include <vector>

#define CHECK(call) if (cudaError_t status = (call)) return printf("%s: %d\n", #call, status), 1

template <class T> __global__ void add(T *values, T amount) {
    for (long long start = clock64(); clock64() - start < 100000;) {}
    values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

extern "C" int run(long) {
    const int count = 1024;
    std::vector<int> host(count, 1);
    int *values, one = 1;
    cudaStream_t stream;
    CHECK(cudaMalloc(&values, count * 4));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMemcpy2D(values, 128, host.data(), 128, 128, 32, cudaMemcpyHostToDevice));
    for (int i = 0; i < 300; i++) add<<<4, 256>>>(values, 1);
    CHECK(cudaDeviceSynchronize());

    void *arguments[] = {&values, &one};
    cudaLaunchConfig_t config = {8, 128, 0, stream, nullptr, 0};
    for (int i = 0; i < 20; i++) CHECK(cudaLaunchKernelEx(&config, add<int>, values, 1));
    CHECK(cudaLaunchCooperativeKernel((void *)add<int>, 2, 512, arguments, 0, stream));

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 5; i++) add<<<4, 256, 0, stream>>>(values, 1);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 10; i++) CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));

    CHECK(cudaMemcpy(host.data(), values, count * 4, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(values));
    printf("%d %d\n", host.front(), host.back());
    return 0;
}

#ifndef PLUGIN
int main() { return run(0); }
#endif
