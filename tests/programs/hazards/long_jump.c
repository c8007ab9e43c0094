// An interpreter's Ctrl-C: a signal handler jumps out of a wait.
#include "gpu.h"
#include <setjmp.h>

static sigjmp_buf prompt;

static void on_alarm(int number) { siglongjmp(prompt, 1); }

int main(void) {
    start_gpu();
    signal(SIGALRM, on_alarm);
    OK(launch_busy(4000000, 0));
    if (!sigsetjmp(prompt, 1)) ualarm(300000, 0), cuCtxSynchronize();
    TIMES(100) OK(launch(nothing, 0));
    EXPECT(cuLaunchKernel(nothing, 1, 1, 1, 2048, 1, 1, 0, 0, 0, 0) == 1);
}
