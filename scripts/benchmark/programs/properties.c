// Asks for the device's properties in every frame, through whichever runtime it is linked with.
// QUERY is that runtime's name for the function.
int QUERY(void *, int), cudaMalloc(void **, unsigned long), cudaMemset(void *, int, unsigned long), cudaDeviceSynchronize(void);

int main(void) {
    static char properties[4096];
    void *buffer;
    int failed = cudaMalloc(&buffer, 1 << 30);
    for (int frame = 0; frame < 500; frame++)
        failed |= QUERY(properties, 0) | cudaMemset(buffer, frame, 1 << 30) | cudaDeviceSynchronize();
    return failed;
}
