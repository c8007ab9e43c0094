// Usage: endings HOW. Launches 7 kernels on each of 300 short threads, and ends in that way.
#include "gpu.h"

// The section in which nvcc describes its kernels to the runtime.
#ifdef STATIC_RUNTIME
__attribute__((section(".nvFatBi"), used)) static char wrapper[24] = {1};
#endif

static DWORD WINAPI work(void *endless) {
    OK(cuCtxSetCurrent(context));
    TIMES(7) OK(launch(nothing, 0));
    for (Handle module; endless;) load_kernel("fresh", &module);
    return 0;
}

int main(int count, char **arguments) {
#define IS(how) (!strcmp(arguments[1], how))
    if (IS("closed")) CloseHandle(GetStdHandle(STD_OUTPUT_HANDLE));
    start_gpu();
    if (IS("closed")) EXPECT(GetFileType(GetStdHandle(STD_OUTPUT_HANDLE)) != FILE_TYPE_DISK);
    TIMES(300) WaitForSingleObject(CreateThread(0, 0, work, 0, 0, 0), INFINITE);
    if (IS("busy")) CreateThread(0, 0, work, &count, 0, 0), Sleep(100);
    if (IS("last-thread")) ExitThread(0);
    if (IS("killed")) TerminateProcess(GetCurrentProcess(), 9);
    if (IS("crash")) SetUnhandledExceptionFilter([](EXCEPTION_POINTERS *) -> LONG { return EXCEPTION_EXECUTE_HANDLER; }), *(volatile int *)0 = 0;
    if (IS("waits")) puts("ready"), fflush(stdout), getchar();
    return IS("code") ? 42 : 0;
}
