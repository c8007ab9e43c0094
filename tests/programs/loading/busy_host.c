// Loads and unloads thin_runtime.c while another thread makes queries. Prints how many that made.
#include "gpu.h"

static _Atomic long is_done, asked;

static void *ask(void *unused) {
    int device;
    OK(cuCtxSetCurrent(context));
    for (; !is_done; asked++) OK(cuCtxGetDevice(&device));
    return 0;
}

static int pieces_of_code(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (char line[4200]; fgets(line, sizeof line, maps); count += !!strstr(line, " r-xp ")) EXPECT(!strstr(line, " rwxp "));
    return fclose(maps), count;
}

int main(void) {
    int device;
    pthread_t thread;
    start_gpu();
    int before = pieces_of_code();
    OK(pthread_create(&thread, 0, ask, 0));
    while (asked < 100000) usleep(100);
    TIMES(200) {
        void *runtime = dlopen("libcudart.so.12", RTLD_NOW);
        EXPECT(runtime);
        int (*get_device)(int *) = dlsym(runtime, "cudaGetDevice");
        TIMES(50) OK(get_device(&device));
        OK(dlclose(runtime));
    }
    is_done = 1;
    OK(pthread_join(thread, 0));
    EXPECT(pieces_of_code() < before + 5);
    printf("%ld", asked);
}
