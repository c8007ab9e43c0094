// Children of every kind, while another thread keeps the shim's lock busy.
#include "gpu.h"
#include <sys/syscall.h>

static volatile int done;

static void *churn(void *unused) {
    while (!done) dlsym(RTLD_DEFAULT, "cuInit");
    return unused;
}

static void in_child(int launches) {
    TIMES(launches) OK(launch(nothing, 0));
    EXPECT(write(1, "child\n", 6) == 6);
    _exit(0);
}

int main(void) {
    pthread_t thread;
    start_gpu();
    TIMES(7) OK(launch(nothing, 0));
    pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (!child) in_child(3);
    OK(status_of(child));

    pthread_create(&thread, 0, churn, 0);
    TIMES(30) {
        if (!(child = fork())) in_child(2);
        OK(status_of(child));
        if (!(child = vfork())) in_child(0);
        OK(status_of(child));
    }
    done = 1;
    pthread_join(thread, 0);
    EXPECT(write(1, "parent\n", 7) == 7);
}
