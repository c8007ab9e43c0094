// Makes the runtime's frequent queries, and prints what they returned.
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
    int device;
    enum cudaStreamCaptureStatus capture;
    long sums[4] = {0};
    for (int round = 0; round < 10000; round++) {
        sums[0] += cudaGetDevice(&device);
        sums[1] += cudaPeekAtLastError();
        sums[2] += cudaStreamIsCapturing(0, &capture);
        sums[3] += cudaGetLastError();
    }
    printf("%ld %ld %ld %ld\n", sums[0], sums[1], sums[2], sums[3]);
}
