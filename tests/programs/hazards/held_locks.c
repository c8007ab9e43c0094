// Slow writes under the C library's own locks, while the main thread forks and launches.
#include "gpu.h"
#include <link.h>

static int print_module(struct dl_phdr_info *module, size_t size, void *unused) {
    return dprintf(1, "%20000d\n", 0) < 0;
}

static void *print_under_locks(void *unused) {
    static char buffer[1 << 18];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    printf("%100000d\n", 0);
    fflush(NULL);
    dl_iterate_phdr(print_module, 0);
    return unused;
}

int main(void) {
    pthread_t thread;
    Handle module;
    char name[32];
    start_gpu();
    pthread_create(&thread, 0, print_under_locks, 0);
    for (int i = 0; pthread_tryjoin_np(thread, 0); i++) {
        pid_t child = fork();
        if (!child) alarm(30), _exit(!!dlsym(RTLD_DEFAULT, "curl_easy_init"));
        OK(status_of(child));
        snprintf(name, sizeof name, "kernel_%d", i);
        OK(launch(load_kernel(name, &module), 0));
        usleep(20000);
    }
}
