// Tiny stacks, calls from thread-local destructors, cancellation, and staying single-threaded.
#include "gpu.h"
#include <sched.h>
#include <ucontext.h>
#include <sys/mman.h>

static pthread_key_t key;

static void late(void *round) {
    OK(cuCtxSetCurrent(context) || launch(nothing, 0));
    if ((long)round < 4) pthread_setspecific(key, (char *)round + 1);
}

static void *small(void *unused) {
    pthread_setspecific(key, (void *)1);
    OK(cuCtxSetCurrent(context) || launch(nothing, 0));
    return unused;
}

static void cleaned(void *way) { fprintf(stderr, "cancelled in %s\n", (char *)way); }

static void *blocked(void *way) {
    pthread_cleanup_push(cleaned, way);
    static char bytes[4096];
    for (;;)
        if (!strcmp(way, "write")) EXPECT(write(1, bytes, sizeof bytes));
        else fwrite(bytes, 1, sizeof bytes, stdout);
    pthread_cleanup_pop(0);
}

int main(void) {
    pthread_t thread;
    pthread_attr_t tiny;
    start_gpu();
    // Like setns, this fails in a process with a second thread.
    fprintf(stderr, "alone: %d\n", unshare(CLONE_THREAD));

    // A coroutine whose first frame is right under an unmapped page.
    ucontext_t here, there;
    char *stack = mmap(0, 17 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + 16 * 4096, 4096, PROT_NONE);
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 16 * 4096};
    there.uc_link = &here;
    makecontext(&there, (void (*)(void))cuCtxSynchronize, 0);
    swapcontext(&here, &there);

    pthread_key_create(&key, late);
    pthread_attr_init(&tiny);
    OK(pthread_attr_setstacksize(&tiny, 16384));
    TIMES(10) OK(pthread_create(&thread, &tiny, small, 0) || pthread_join(thread, 0));

    int never_read[2];
    OK(pipe(never_read));
    dup2(never_read[1], 1);
    for (char **way = (char *[]){"write", "fwrite", 0}; *way; way++) {
        pthread_create(&thread, 0, blocked, *way);
        usleep(100000);
        OK(pthread_cancel(thread) || pthread_join(thread, 0));
    }
    _exit(0);
}
