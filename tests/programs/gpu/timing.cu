// Kernels of known kinds of duration, launched in every way. It prints its copies' time, by its own
// events, and then the runtime's own occupancies.
#include <cstdio>
#include <thread>
#include <unistd.h>

__device__ void spin(int us) { for (long long start = clock64(); clock64() - start < us * 2000LL;) {} }
#define KERNEL(name) __global__ void name(int us) { spin(us); }
KERNEL(steady_queued_21) KERNEL(steady_awaited_21) KERNEL(steady_slept_21) KERNEL(steady_queued_200)
KERNEL(steady_awaited_2000) KERNEL(steady_once) KERNEL(steady_rare) KERNEL(steady_stream_a) KERNEL(steady_stream_b)
KERNEL(steady_thread) KERNEL(steady_after_reset) KERNEL(in_graph)
KERNEL(varying_random) KERNEL(varying_alternate) KERNEL(varying_growing) KERNEL(varying_tail) KERNEL(tiny)

__global__ void hungry(float *out) {
    float v[96];
    for (int i = 0; i < 96; i++) v[i] = out[i * 32 + threadIdx.x];
    for (int k = 0; k < out[0]; k++)
#pragma unroll
        for (int i = 0; i < 96; i++) v[i] = v[i] * v[(i + 1) % 96] + v[(i + 7) % 96];
    for (int i = 0; i < 96; i++) out[i * 32 + threadIdx.x] = v[i];
}
__global__ void sharing(float *out) { __shared__ float s[3000]; s[threadIdx.x] = *out; __syncthreads(); out[1] = s[7]; }

template <class K> void occupy(const char *name, K kernel, int threads, int bytes, float *out) {
    int blocks, most;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, bytes);
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
    kernel<<<4000, threads, bytes>>>(out);
    printf("%s %f\n", name, 1.0 * blocks * threads / most);
}

int main() {
    cudaStream_t a, b;
    cudaStreamCreate(&a), cudaStreamCreate(&b);
    for (int i = 0; i < 5000; i++) steady_queued_21<<<64, 128, 0, a>>>(21);
    for (int i = 0; i < 5000; i++) steady_awaited_21<<<64, 128>>>(21), cudaDeviceSynchronize();
    for (int i = 0; i < 300; i++) steady_slept_21<<<64, 128>>>(21), cudaDeviceSynchronize(), usleep(500);
    for (int i = 0; i < 500; i++) steady_queued_200<<<64, 128>>>(200);
    for (int i = 0; i < 30; i++) steady_awaited_2000<<<64, 128>>>(2000), cudaDeviceSynchronize();
    steady_once<<<64, 128>>>(50000);
    for (int i = 0; i < 50000; i++) {
        tiny<<<1, 32>>>(0);
        if (i % 2500 == 7) steady_rare<<<64, 128>>>(1000);
    }
    for (int i = 0; i < 1000; i++) steady_stream_a<<<8, 128, 0, a>>>(50), steady_stream_b<<<8, 128, 0, b>>>(100);
    cudaDeviceSynchronize();
    std::thread([] { for (int i = 0; i < 1000; i++) steady_thread<<<64, 128, 0, cudaStreamPerThread>>>(50); }).join();
    cudaDeviceSynchronize();
    for (int i = 0; i < 3000; i++) varying_random<<<64, 128>>>(10 + rand() % 100);
    for (int i = 0; i < 2000; i++) varying_alternate<<<64, 128>>>(i % 2 ? 20 : 150), cudaDeviceSynchronize();
    for (int i = 0; i < 2000; i++) varying_growing<<<64, 128>>>(20 + i / 20);
    for (int i = 0; i < 3000; i++) varying_tail<<<64, 128>>>(rand() % 10 ? 30 : 300);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 4; i++) in_graph<<<64, 128, 0, a>>>(100);
    cudaStreamEndCapture(a, &graph);
    cudaGraphInstantiate(&executable, graph, 0);
    for (int i = 0; i < 100; i++) cudaGraphLaunch(executable, a);

    float *host, *device;
    cudaMallocHost(&host, 16 << 20), cudaMalloc(&device, 16 << 20), cudaMemset(device, 0, 16 << 20);
    cudaEvent_t before, after;
    float ms;
    cudaEventCreate(&before), cudaEventCreate(&after), cudaEventRecord(before, a);
    for (int i = 0; i < 100; i++) cudaMemcpyAsync(device, host, 16 << 20, cudaMemcpyDefault, a);
    cudaEventRecord(after, a), cudaEventSynchronize(after), cudaEventElapsedTime(&ms, before, after);
    printf("%.0f\n", ms * 1e6);
    cudaMemset(device, 0, 16 << 20);
    occupy("hungry(float*)", hungry, 192, 0, device), occupy("sharing(float*)", sharing, 96, 20000, device);
    cudaDeviceSynchronize();
    for (int i = 0; i < 100; i++) tiny<<<1, 32>>>(0);
    cudaDeviceReset();
    for (int i = 0; i < 500; i++) steady_after_reset<<<64, 128>>>(50);
    return cudaDeviceSynchronize();
}
