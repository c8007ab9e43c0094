// Usage: faults FAULT [cured]. Ordinary programs with one fault each, and no error checks.
// It prints the time of its loop on stderr, in nanoseconds.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <cufft.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <vector>

const int COUNT = 1 << 20;

__global__ void scale(float *values, int count) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) values[index] = values[index] * 0.5f + 1;
}

// A ring of coupled oscillators for each thread, which wants many registers.
__global__ void oscillate(float *values, int steps) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    float ring[64], sum = 0;
#pragma unroll
    for (int i = 0; i < 64; i++) ring[i] = values[index] + i;
    for (int step = 0; step < steps; step++)
#pragma unroll
        for (int i = 0; i < 64; i++) ring[i] = ring[i] * 0.5f + ring[(i + 13) % 64] * 0.25f;
#pragma unroll
    for (int i = 0; i < 64; i++) sum += ring[i];
    values[index] = sum;
}

static double now() { return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

int main(int count, char **arguments) {
#define IS(name) (!strcmp(arguments[1], name))
    bool cured = count > 2;
    float *values, *pinned;
    std::vector<float> host(16 * COUNT, 1);
    cudaStream_t stream;
    cudaMalloc(&values, 64 * COUNT), cudaMemset(values, 0, 64 * COUNT), cudaStreamCreate(&stream);
    if (IS("pageable") && cured) cudaMallocHost(&pinned, 64 * COUNT), memset(pinned, 0, 64 * COUNT);
    auto frame = [&](int steps) { oscillate<<<COUNT / 256, 256>>>(values, steps); };
    cufftHandle plan;
    if (IS("plan")) cufftPlan2d(&plan, 512, 512, CUFFT_C2C), cufftExecC2C(plan, (cufftComplex *)values, (cufftComplex *)values, 1);
    frame(1), scale<<<1, 32>>>(values, 32), cudaDeviceSynchronize();
    double start = now();

    if (IS("console"))
        for (int i = 0; i < 600; i++) {
            frame(80), cudaDeviceSynchronize();
            if (!cured) printf("frame %4d %*s\n", i, 180, "done");
        }
    if (IS("query"))
        for (int i = 0, clock = 0; i < 500; i++) {
            cudaDeviceProp properties;
            if (!cured || !i) cudaGetDeviceProperties(&properties, 0), cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, 0);
            frame(80), cudaDeviceSynchronize();
        }
    if (IS("tiny") && !cured)
        for (int i = 0; i < 100000; i++) scale<<<4, 256, 0, stream>>>(values, 1024);
    if (IS("tiny") && cured) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        for (int i = 0; i < 500; i++) scale<<<4, 256, 0, stream>>>(values, 1024);
        cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&executable, graph, 0);
        for (int i = 0; i < 200; i++) cudaGraphLaunch(executable, stream);
    }
    if (IS("sync"))
        for (int i = 0; i < 40000; i++) {
            scale<<<4, 256>>>(values, 1024);
            if (!cured) cudaDeviceSynchronize();
        }
    if (IS("host"))
        for (int i = 0; i < 200; i++) {
            frame(300);
            if (!cured) cudaDeviceSynchronize();
            for (double until = now() + 1e6; now() < until;) {}
        }
    if (IS("compute") || IS("neighbour"))
        for (int i = 0; i < (IS("compute") ? 40 : 2000000); i++) frame(IS("compute") ? 200 : 2000), cudaDeviceSynchronize();
    if (IS("long"))
        for (int i = 0; i < 300; i++) frame(200), cudaDeviceSynchronize();
    if (IS("allocate"))
        for (int i = 0; i < 1000; i++) {
            float *scratch = values;
            if (!cured) cudaMalloc(&scratch, 4 * COUNT);
            scale<<<COUNT / 256, 256>>>(scratch, COUNT);
            if (!cured) cudaFree(scratch);
        }
    if (IS("thrust"))
        for (int i = 0; i < 500; i++) {
            static thrust::device_vector<float> *kept;
            if (!kept) kept = new thrust::device_vector<float>(COUNT);
            thrust::fill(kept->begin(), kept->end(), i);
            if (!cured) delete kept, kept = 0;
        }
    if (IS("plan"))
        for (int i = 0; i < 500; i++) {
            if (!cured) cufftDestroy(plan), cufftPlan2d(&plan, 512, 512, CUFFT_C2C);
            cufftExecC2C(plan, (cufftComplex *)values, (cufftComplex *)values, 1);
        }
    if (IS("pageable"))
        for (int i = 0; i < 100; i++)
            cudaMemcpy(values, cured ? pinned : host.data(), 64 * COUNT, cudaMemcpyHostToDevice), frame(20);
    if (IS("small"))
        for (int i = 0, piece = cured ? 64000 : 64; i < 100; i++) {
            for (int at = 0; at < 64000; at += piece) cudaMemcpy(values + at, &host[at], piece * 4, cudaMemcpyHostToDevice);
            frame(20);
        }
    if (IS("block"))
        for (int i = 0, threads = cured ? 256 : 2048; i < 200; i++) scale<<<16 * COUNT / threads, threads>>>(values, 16 * COUNT);

    cudaDeviceSynchronize();
    fprintf(stderr, "%.0f\n", now() - start);
}
