// A DLL that looks up the driver as it starts, and a program that imports it.
#include "gpu.h"

#ifdef PLUGIN
static int (*init)(unsigned);

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *unused) {
    if (reason == DLL_PROCESS_ATTACH) init = dlsym(LoadLibraryA(DRIVER), "cuInit");
    return 1;
}

int run(void) { return init(0); }
#else
int run(void);

int main(void) { return run(); }
#endif
