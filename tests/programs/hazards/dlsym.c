// RTLD_NEXT and RTLD_DEFAULT mean what they mean to the caller, and dlerror is the program's.
#include "gpu.h"

#ifdef PLUGIN
int private_name(void) { return 5; }
int which(void) { return PLUGIN; }
int next_which(void) { return ((int (*)(void))dlsym(RTLD_NEXT, "which"))(); }
int sees_itself(void) { return dlsym(RTLD_DEFAULT, "sees_itself") != 0; }
#else
int next_which(void);

int main(void) {
    printf("next: %d\n", next_which());
    void *local = dlopen("libthird.so", RTLD_NOW | RTLD_LOCAL);
    printf("default: %d\n", ((int (*)(void))dlsym(local, "sees_itself"))());
    printf("clean: %s\n", dlerror() ? "no" : "yes");
    EXPECT(!dlsym(RTLD_DEFAULT, "cuNoSuchFunction"));
    start_gpu();
    OK(launch(nothing, 0));
    printf("kept: %s\n", dlerror());
}
#endif
