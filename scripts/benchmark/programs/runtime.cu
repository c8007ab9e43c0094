// Launches, queries, copies and allocations through the static runtime. With no socket, a short whole program.
#include "worker.h"
#include <pthread.h>

extern "C" int switch_cuwhy(int on);

__global__ void nothing(int) {}

static cudaStream_t stream;
static cudaGraphExec_t graph;
static void *device, *pinned, *scratch;
static pthread_barrier_t barrier;
static int crew;

static void *launcher(void *number) {
    cudaStream_t own;
    CHECK(cudaStreamCreate(&own));
    for (;;) {
        pthread_barrier_wait(&barrier);
        if ((long)number < crew) {
            for (int i = 0; i < 480 / crew; i++) nothing<<<1, 32, 0, own>>>(i);
            CHECK(cudaStreamSynchronize(own));
        }
        pthread_barrier_wait(&barrier);
    }
}

// The wall time for each launch, when that many threads share the launches.
static double together(int threads) {
    crew = threads;
    return NS_EACH(1, (pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier))) / 480;
}

static void prepare_width(void) {
    cudaGraph_t captured;
    CHECK(cudaMalloc(&device, 1024) || cudaMallocHost(&pinned, 1024));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 10; i++) nothing<<<1, 32, 0, stream>>>(i);
    CHECK(cudaStreamEndCapture(stream, &captured) || cudaGraphInstantiateWithFlags(&graph, captured, 0));
    pthread_barrier_init(&barrier, 0, 17);
    pthread_t thread;
    for (long number = 0; number < 16; number++) pthread_create(&thread, 0, launcher, (void *)number);
    together(16);
}

#define IS(name) !strcmp(job, name)

static double batch(const char *job) {
    cudaStreamCaptureStatus status;
    double each = IS("launch") ? NS_EACH(500, (nothing<<<1, 32, 0, stream>>>(i)))
        : IS("wait") ? NS_EACH(60, (nothing<<<1, 32, 0, stream>>>(i), cudaStreamSynchronize(stream)))
        : IS("query") ? NS_EACH(5000, cudaStreamIsCapturing(stream, &status))
        : IS("graph") ? NS_EACH(100, cudaGraphLaunch(graph, stream))
        : IS("upload") ? NS_EACH(200, cudaMemcpyAsync(device, pinned, 1024, cudaMemcpyHostToDevice, stream))
        : IS("download") ? NS_EACH(60, cudaMemcpy(pinned, device, 1024, cudaMemcpyDeviceToHost))
        : IS("allocate") ? NS_EACH(200, (cudaMalloc(&scratch, 1024), cudaFree(scratch)))
        : together(atoi(job));
    CHECK(cudaStreamSynchronize(stream));
    return each;
}

static void turn(const char *job, int line) {
    double total[2] = {0, 0};
    int switches = !getenv("BENCH_STAY_ON") && switch_cuwhy(1) > 0;
    // Enough launches for the trace to grow once in each turn.
    int batches = switches && IS("launch") ? 66 : 22;
    batch(job);
    for (int round = 0; round < batches; round++)
        for (int step = 0; step <= switches; step++) {
            int on = !switches || (round + step) % 2;
            if (switches) switch_cuwhy(on);
            total[on] += batch(job) / batches;
        }
    dprintf(line, switches ? "%f %f" : "%f", total[1], total[0]);
}

int main() {
    CHECK(cudaStreamCreate(&stream));
    batch("launch"), batch("launch"), batch("query");
    if (getenv("BENCH_WIDTH")) prepare_width();
    if (getenv("BENCH_SOCKET")) serve(turn);
    return cudaGetLastError();
}
