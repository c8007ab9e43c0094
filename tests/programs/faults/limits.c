// Usage: limits SCENARIO. Runs up against a limit of its own around its first CUDA call.
#include "gpu.h"
#include <sys/resource.h>

int main(int count, char **arguments) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (!strcmp(arguments[1], "address-space")) OK(setrlimit(RLIMIT_AS, &(struct rlimit){1000 << 20, 1000 << 20}));
    if (!strcmp(arguments[1], "descriptors")) OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}));
    if (!strcmp(arguments[1], "user")) OK(setuid(65534) || usleep(400000));
    start_gpu();
    OK(setrlimit(RLIMIT_NOFILE, &files));
    TIMES(100) OK(launch(nothing, 0));
    void *volatile large = malloc(900 << 20);
    return !large;
}
