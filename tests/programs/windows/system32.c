// Usage: system32 HOW. Reaches the driver as NVIDIA's runtime does, or by its whole path.
#include "gpu.h"

int main(int count, char **arguments) {
    HMODULE driver = strcmp(arguments[1], "path") ? LoadLibraryExA(DRIVER, 0, LOAD_LIBRARY_SEARCH_SYSTEM32)
                                                  : LoadLibraryA("C:\\windows\\system32\\" DRIVER);
    if (!driver) return puts("no driver"), 0;
    int (*init)(unsigned) = dlsym(driver, "cuInit"), (*device_count)(int *) = dlsym(driver, "cuDeviceGetCount");
    OK(init(0));
    TIMES(1000) OK(device_count(&count));
    printf("%d %d\n", count, !dlsym(driver, "cuD3D11GetDevice"));
}
