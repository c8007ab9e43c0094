// Makes and destroys a plan, a handle and a generator, inside NVTX ranges, and profiles a part if asked.
#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <cufft.h>
#include <curand.h>
#include <nvtx3/nvToolsExt.h>

__global__ void mark() {}

int main(int count, char **) {
    cufftComplex *data;
    cudaMalloc(&data, 8 << 20);
    int failed = 0, sizes[] = {64, 32};
    for (int i = 0; i < 3; i++) {
        if (count > 1 && i == 2) cudaProfilerStart();
        nvtxRangePushA("transform");
        cufftHandle line, many;
        failed |= cufftPlan1d(&line, 4096, CUFFT_C2C, 2) | cufftPlanMany(&many, 2, sizes, 0, 1, 0, 0, 1, 0, CUFFT_R2C, 5);
        for (int j = 0; j < 10; j++) failed |= cufftExecC2C(line, data, data, CUFFT_FORWARD);
        failed |= cufftDestroy(line) | cufftDestroy(many);
        nvtxRangePop();
        mark<<<1, 1>>>();
    }
    cudaDeviceSynchronize(), cudaProfilerStop();
    cublasHandle_t handle;
    curandGenerator_t generator;
    failed |= cublasCreate(&handle) || cublasDestroy(handle);
    failed |= curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT) || curandGenerateUniform(generator, (float *)data, 100);
    return failed | curandDestroyGenerator(generator);
}
