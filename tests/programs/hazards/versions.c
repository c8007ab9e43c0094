// Two runtimes give one name two versions, and each caller gets its own.
#include "gpu.h"

#ifdef VERSION
int cudaRuntimeGetVersion(int *version) { return *version = VERSION, 0; }
#elif defined PLUGIN
int cudaRuntimeGetVersion(int *);
int run(long unused) {
    int version;
    return cudaRuntimeGetVersion(&version) || printf("plugin: %d\n", version) < 0;
}
#else
int cudaRuntimeGetVersion(int *), run(long);

int main(void) {
    int version;
    OK(cudaRuntimeGetVersion(&version) || run(0));
    printf("program: %d\n", version);
    OK(((int (*)(int *))dlvsym(RTLD_DEFAULT, "cudaRuntimeGetVersion", "V12"))(&version));
    printf("by version: %d\n", version);
}
#endif
