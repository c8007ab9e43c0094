// Three mistakes that nobody checks for.
__global__ void fill(float *values) { values[threadIdx.x] = 1; }

int main() {
    float *values, host;
    cudaMalloc(&values, 8192);
    for (int i = 0; i < 10; i++) fill<<<1, 2048>>>(values);
    cudaSetDevice(9);
    cudaMemcpy(&host, values, 4, (cudaMemcpyKind)77);
    cudaGetLastError();
}
