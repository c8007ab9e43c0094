// Another preloaded library, which wraps a launch and `write` in the usual way.
#include "gpu.h"

int cuLaunchKernel(Handle kernel, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                   unsigned depth, unsigned shared, Handle stream, void **parameters, void **extra) {
    EXPECT(write(1, "launch\n", 7) == 7);
    return ((Launch *)dlsym(RTLD_NEXT, "cuLaunchKernel"))(kernel, x, y, z, width, height, depth, shared, stream, parameters, extra);
}

ssize_t write(int fd, const void *bytes, size_t count) {
    ssize_t (*next)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    return next(fd, "> ", 2), next(fd, bytes, count);
}
