// A program and a driver that load nothing but libc: no libdl and no libpthread before glibc 2.34.
#include "gpu.h"
#include <gnu/libc-version.h>
#include <link.h>

#ifdef PLUGIN
int cuInit(unsigned flags) { return flags != 0; }
int cuLaunchKernel(Handle kernel, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                   unsigned depth, unsigned shared, Handle stream, void **parameters, void **extra) {
    return 0;
}
#else
#pragma weak dlsym

static int is_unwanted(struct dl_phdr_info *module, size_t size, void *unused) {
    return strstr(module->dlpi_name, "/libdl") || strstr(module->dlpi_name, "/libpthread");
}

// With no unwind table, which takes an unwinder off its usual path.
void call_untraceably(void (*function)(void));
asm(".text; call_untraceably: push %rax; call *%rdi; pop %rax; ret");

static void fail(void) { EXPECT(cuInit(1)); }

static void work(int launches) {
    TIMES(launches) OK(launch((Handle)1, 0) || puts("launched") < 0 || fflush(stdout));
}

// It uses CUDA only if it has an argument.
int main(int count, char **arguments) {
    EXPECT(!dl_iterate_phdr(is_unwanted, 0));
    EXPECT(!dlsym || !dlsym(RTLD_DEFAULT, "missing"));
    fprintf(stderr, "glibc %s\n", gnu_get_libc_version());
    if (count > 1) OK(cuInit(0)), call_untraceably(fail), work(7);
    pid_t child = fork();
    if (!child) work(count > 1 ? 3 : 0), exit(0);
    OK(status_of(child));
}
#endif
