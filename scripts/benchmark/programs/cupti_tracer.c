// The least that a CUPTI tracer does, loaded through CUDA_INJECTION64_PATH. It drops its records,
// except that at exit it writes to CUPTI_TRACER_OUTPUT, if set, how many kernels ran outside graphs
// and the nanoseconds that all kernels took.
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>

static long kernels, ns;

static void CUPTIAPI lend(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = aligned_alloc(8, *size = 4 << 20);
    *most_records = 0;
}

static void CUPTIAPI take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    CUpti_Activity *record = NULL;
    while (getenv("CUPTI_TRACER_OUTPUT") && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            CUpti_ActivityKernel9 *kernel = (void *)record;
            __sync_fetch_and_add(&kernels, !kernel->graphId);
            __sync_fetch_and_add(&ns, kernel->end - kernel->start);
        }
    free(buffer);
}

static void finish(void) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    FILE *output = fopen(getenv("CUPTI_TRACER_OUTPUT"), "w");
    fprintf(output, "%ld %ld\n", kernels, ns);
    fclose(output);
}

int InitializeInjection(void) {
    cuptiActivityRegisterCallbacks(lend, take);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER);
    if (getenv("CUPTI_TRACER_OUTPUT")) atexit(finish);
    return 1;
}
