// Launches that nobody checks.
template <class T> __global__ void scale(T *values) { values[threadIdx.x] *= 2; }

__attribute__((noinline)) void draw_frame() {
    scale<float><<<1, 32>>>(nullptr);
    asm("");
}

int main() {
    for (int i = 0; i < 9; i++) draw_frame();
}
