// Launches and trivial queries through the static runtime. With no socket, a short whole program.
#include "worker.h"

extern "C" int switch_cuwhy(int on);

__global__ void nothing(int) {}

static cudaStream_t stream;

static double batch(const char *job) {
    cudaStreamCaptureStatus status;
    double each = !strcmp(job, "launch") ? NS_EACH(500, (nothing<<<1, 32, 0, stream>>>(i)))
        : !strcmp(job, "wait") ? NS_EACH(60, (nothing<<<1, 32, 0, stream>>>(i), cudaStreamSynchronize(stream)))
        : NS_EACH(5000, cudaStreamIsCapturing(stream, &status));
    CHECK(cudaStreamSynchronize(stream));
    return each;
}

// Long enough for the trace to grow once in each turn.
static void turn(const char *job, int line) {
    const int batches = 22;
    double total[2] = {0, 0};
    int switches = switch_cuwhy(1) > 0;
    batch(job);
    for (int round = 0; round < batches; round++)
        for (int step = 0; step <= switches; step++) {
            int on = !switches || (round + step) % 2;
            switch_cuwhy(on);
            total[on] += batch(job) / batches;
        }
    dprintf(line, switches ? "%f %f" : "%f", total[1], total[0]);
}

int main() {
    CHECK(cudaStreamCreate(&stream));
    batch("launch"), batch("launch"), batch("query");
    if (getenv("BENCH_SOCKET")) serve(turn);
    return cudaGetLastError();
}
