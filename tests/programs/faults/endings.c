// Usage: endings WAY. Makes 5,000 launches, and then ends in that way.
#include "gpu.h"

int main(int count, char **arguments) {
    start_gpu();
    TIMES(5000) OK(launch(nothing, 0));
    if (!strcmp(arguments[1], "crash")) raise(SIGSEGV);
    if (!strcmp(arguments[1], "abort")) abort();
    if (!strcmp(arguments[1], "_exit")) _exit(3);
    if (!strcmp(arguments[1], "exec")) execv(arguments[0], (char *[]){arguments[0], "_exit", 0});
    OK(launch_busy(4000000, 0) || launch_busy(4000000, 0) || launch_busy(4000000, 0));
    puts("hanging"), fflush(stdout);
    return cuCtxSynchronize();
}
