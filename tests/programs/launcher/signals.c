// Names each signal that it gets, and ends at SIGTERM.
#include "gpu.h"

static void name(int number) {
    dprintf(1, "got %s\n", sigabbrev_np(number));
    if (number == SIGTERM) _exit(42);
}

int main(void) {
    for (int *number = (int[]){SIGINT, SIGTERM, SIGUSR1, SIGHUP, SIGCONT, 0}; *number; number++) signal(*number, name);
    dprintf(1, "ready %d\n", getpid());
    for (;;) pause();
}
