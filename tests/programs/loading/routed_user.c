// Usage: routed_user FUNCTION. Calls it in routed_runtime.c on each of its routes, and loads the
// driver meanwhile. Prints how many calls of the usual route went through the original.
#include "gpu.h"

extern int tools, has_ended, start_status, profiled, through_original, (*ask_driver)(int *);
static _Atomic int is_loaded;

static void *load_driver(void *unused) {
    void *driver = dlopen(DRIVER, RTLD_NOW);
    EXPECT(driver);
    return is_loaded = 1, driver;
}

static void ask_often(int (*ask)(int *), int times) {
    for (int call = 1; call <= times; call++) {
        int device = -1;
        EXPECT(call % 10 ? !ask(&device) && !device : ask(&device) == 101);
    }
}

int main(int count, char **arguments) {
    int (*ask)(int *) = dlsym(RTLD_DEFAULT, arguments[1]), device, early = 0;
    void *driver, *context;
    pthread_t thread;
    OK(pthread_create(&thread, 0, load_driver, 0));
    for (; !is_loaded; early += 10) ask_often(ask, 10);
    OK(pthread_join(thread, &driver));
    OK(((int (*)(unsigned))dlsym(driver, "cuInit"))(0));
    OK(((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0));
    OK(((int (*)(void *))dlsym(driver, "cuCtxSetCurrent"))(context));
    ask_driver = dlsym(driver, "cuCtxGetDevice");

    through_original = 0;
    ask_often(ask, 100000);
    printf("%d %d", early, through_original);
    tools = 1;
    ask_often(ask, 1000);
    EXPECT(profiled == 1000);
    start_status = 35;
    TIMES(1000) EXPECT(ask(&device) == 35);
    has_ended = 1;
    TIMES(1000) EXPECT(ask(&device) == 4);
    TIMES(1000) OK(ask_driver(&device));
}
