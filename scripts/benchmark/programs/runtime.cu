// Launches and trivial queries through the static runtime. With no socket, a short whole program.
#include "worker.h"

__global__ void nothing(int) {}

static cudaStream_t stream;

static double launches(int batches) {
    double total = 0;
    for (int batch = 0; batch < batches; batch++) {
        total += NS_EACH(500, (nothing<<<1, 32, 0, stream>>>(i)));
        CHECK(cudaStreamSynchronize(stream));
    }
    return total / batches;
}

static double turn(const char *job) {
    cudaStreamCaptureStatus status;
    launches(1);
    if (!strcmp(job, "launch")) return launches(22);
    if (!strcmp(job, "wait"))
        return NS_EACH(1500, (nothing<<<1, 32, 0, stream>>>(i), cudaStreamSynchronize(stream)));
    return NS_EACH(50000, cudaStreamIsCapturing(stream, &status));
}

int main() {
    CHECK(cudaStreamCreate(&stream));
    launches(2);
    if (getenv("BENCH_SOCKET")) serve(turn);
    return cudaGetLastError();
}
