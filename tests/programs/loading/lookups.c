// Reaches cuLaunchKernel in seven ways, and launches once through each.
#include "gpu.h"

#ifdef _WIN32
#define RTLD_DEFAULT GetModuleHandleA(DRIVER)
#endif

static Launch *const in_data = cuLaunchKernel;

int main(void) {
    start_gpu();
    void *driver = dlopen(DRIVER, RTLD_NOW);
    Launch *ways[7] = {dlsym(driver, "cuLaunchKernel"), dlsym(RTLD_DEFAULT, "cuLaunchKernel"), in_data};
    int (*own_lookup)(const char *, void *, int, uint64_t, int *);
    OK(cuGetProcAddress("cuLaunchKernel", &ways[3], 11030, 0));
    OK(cuGetProcAddress_v2("cuLaunchKernel", &ways[4], 13000, 0, 0));
    OK(cuGetProcAddress_v2("cuLaunchKernel", &ways[5], 13000, 2, 0));
    OK(cuGetProcAddress_v2("cuGetProcAddress", &own_lookup, 12000, 0, 0));
    OK(own_lookup("cuLaunchKernel", &ways[6], 4000, 0, 0));
    for (int i = 0; i < 7; i++) OK(ways[i](nothing, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0));
    EXPECT(ways[0] == ways[3] && ways[0] == ways[6] && ways[0] != ways[5]);

    // One name, two functions.
    int (*first)(int *), (*second)(int *, Handle), device;
    OK(cuGetProcAddress_v2("cuCtxGetDevice", &first, 12000, 0, 0));
    OK(cuGetProcAddress_v2("cuCtxGetDevice", &second, 13000, 0, 0));
    OK(first(&device));
    OK(second(&device, (char *)context + 1));
    EXPECT(device == 1);

#ifndef _WIN32
    Dl_info where;
    EXPECT(dladdr(ways[0], &where) && where.dli_saddr == (void *)ways[0]);
    printf("%s %s\n", where.dli_fname, where.dli_sname);
#endif
}
