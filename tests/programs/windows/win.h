// What gpu.h needs of POSIX, for Windows.
#include <windows.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RTLD_NOW 0
#define dlopen(name, flags) LoadLibraryA(name)
#define dlsym(library, name) ((void *)GetProcAddress(library, name))
#define dlclose(library) !FreeLibrary(library)

static inline double now_ns(void) {
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count), QueryPerformanceFrequency(&rate);
    return count.QuadPart * 1e9 / rate.QuadPart;
}
