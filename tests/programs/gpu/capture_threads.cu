// Captures graphs in global mode, again and again, while other threads launch new shapes.
#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>

__global__ void count(int *total) { if (threadIdx.x + blockIdx.x == 0) atomicAdd(total, 1); }

int main() {
    int *totals, host[2], failures = 0;
    std::atomic<int> launched{0};
    std::atomic<bool> done{false};
    cudaMalloc(&totals, 8), cudaMemset(totals, 0, 8), cudaDeviceSynchronize();
    cudaStream_t streams[4];
    for (auto &stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    std::vector<std::thread> threads;
    for (int t = 1; t < 4; t++)
        threads.emplace_back([&, t] { while (!done) count<<<1 + launched++ % 500, 32, 0, streams[t]>>>(totals + 1); });
    for (int round = 0; round < 1000; round++) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
        for (int i = 0; i < 3; i++) count<<<1, 32, 0, streams[0]>>>(totals);
        if (cudaStreamEndCapture(streams[0], &graph) || cudaGraphInstantiate(&executable, graph, 0)) { failures++; continue; }
        cudaGraphLaunch(executable, streams[0]), cudaStreamSynchronize(streams[0]);
        cudaGraphExecDestroy(executable), cudaGraphDestroy(graph);
    }
    done = true;
    for (auto &thread : threads) thread.join();
    cudaDeviceSynchronize(), cudaMemcpy(host, totals, 8, cudaMemcpyDeviceToHost);
    printf("%d %d %d\n", failures, host[0], host[1] == launched);
}
