// The benchmark's side of a worker: take a turn when asked, and answer with its time. A worker that
// switches cuwhy off and on adds the time with it off.
#define _GNU_SOURCE 1
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

#define NS_EACH(count, call)                           \
    ({                                                 \
        double start = now_ns();                       \
        for (int i = 0; i < (count); i++) { call; }    \
        (now_ns() - start) / (count);                  \
    })

#define CHECK(call)                                    \
    if (call) {                                        \
        fprintf(stderr, "%s failed\n", #call);         \
        exit(1);                                       \
    }

// Only this thread is pinned, so a profiler's own threads keep the other cores.
static void serve(void (*turn)(const char *job, int line)) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(atoi(getenv("BENCH_CORE")), &cores);
    sched_setaffinity(0, sizeof cores, &cores);

    struct sockaddr_un address = {AF_UNIX, ""};
    strncpy(address.sun_path, getenv("BENCH_SOCKET"), sizeof address.sun_path - 1);
    int line = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(line, (struct sockaddr *)&address, sizeof address));
    char job[32];
    for (ssize_t length; (length = read(line, job, sizeof job - 1)) > 0;) {
        job[length] = 0;
        turn(job, line);
    }
}
