// CUDA before main and after exit, and writes from a signal handler on a small stack.
#include "gpu.h"
#include <sys/time.h>

static volatile int writes;

__attribute__((constructor)) static void before(void) {
    start_gpu();
    OK(launch(nothing, 0));
}

__attribute__((destructor)) static void after(void) { OK(launch(nothing, 0)); }

#ifndef PLUGIN
static void at_exit(void) { OK(launch(nothing, 0)); }

static void on_alarm(int number) {
    if (writes < 2000) writes += write(2, ".", 1);
}

int main(void) {
    atexit(at_exit);
    sigaltstack(&(stack_t){.ss_sp = malloc(16384), .ss_size = 16384}, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_ONSTACK | SA_RESTART}, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
    TIMES(1000000) OK(launch(nothing, 0));
    while (writes < 2000) pause();
}
#endif
