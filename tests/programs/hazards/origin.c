// A library finds another through its own $ORIGIN.
#include "gpu.h"

#ifdef PLUGIN
int run(long launches) {
    void *neighbour = dlopen("libneighbour.so", RTLD_NOW);
    EXPECT(neighbour);
    return ((int (*)(long))dlsym(neighbour, "run"))(launches);
}
#endif
