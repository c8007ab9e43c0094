// Usage: runtime DLL FUNCTION. Asks NVIDIA's runtime for the device's properties 500 times.
#include "gpu.h"

int main(int count, char **arguments) {
    static char properties[4096];
    HMODULE runtime = LoadLibraryA(arguments[1]);
    EXPECT(runtime);
    int (*get)(void *, int) = dlsym(runtime, arguments[2]), status;
    TIMES(500) status = get(properties, 0);
    printf("%d\n", status);
}
