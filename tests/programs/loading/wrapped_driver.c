// A driver whose functions are wrappers, in the two forms that NVIDIA's have and in one near miss.
#include <stdint.h>
#include <time.h>

static int calls, logged, through_wrapper;
extern char wrappers[], wrappers_end[];

static int is_wrapper(char *caller) { return caller >= wrappers && caller < wrappers_end; }

__attribute__((noipa)) static int answer(int *value, int attribute) {
    through_wrapper += is_wrapper(__builtin_return_address(0));
    *value = attribute;
    return ++calls % 10 ? 0 : 201;
}

static int traced(int *value, int attribute) {
    through_wrapper += is_wrapper(__builtin_return_address(0));
    return answer(value, attribute + 1);
}

// Stands for cold caches: the first call through a wrapper, after others, takes a microsecond.
static int slow_when_cold(int *value, int attribute) {
    static int is_warm;
    int was_warm = is_warm;
    is_warm = is_wrapper(__builtin_return_address(0));
    if (was_warm || !is_warm) return 0;
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 1000);
    return 0;
}

__attribute__((used)) static void note(int status) {
    if ((uintptr_t)__builtin_frame_address(0) % 16 == 0) logged += status == 201;
}

__attribute__((used)) static int (*volatile function)(int *, int) = answer;
__attribute__((used)) static volatile int state;

void start_tracing(void) { function = traced; }
void start_cooling(void) { function = slow_when_cold; }
void end_driver(void) { state = 0x1234567; }
int failures_logged(void) { return logged; }
int calls_through_wrappers(void) { return through_wrapper; }

__asm__(".intel_syntax noprefix\n"
        ".macro export name; .globl \\name; .type \\name, @function; .balign 16; \\name:; .endm\n"
        ".macro saving name; export \\name\n"
        "   push rbp; mov rbp, rsp; push r12; sub rsp, 8\n"
        "   cmp dword ptr [rip + state], 0x1234567; {disp32} je 2f\n"
        "   call [rip + function]; mov r12d, eax; test eax, eax; jz 1f\n"
        "   mov edi, eax; call note\n"
        "1: mov eax, r12d; mov r12, [rbp - 8]; leave; ret\n"
        "2: mov r12d, 4; jmp 1b\n"
        ".endm\n"
        ".macro plain name, more; export \\name\n"
        "   cmp dword ptr [rip + state], 0x1234567; je 2f\n"
        "   push rbp; mov rbp, rsp; sub rsp, 16\n"
        "   \\more\n"
        "   call [rip + function]; test eax, eax; jnz 1f; leave; ret\n"
        "1: mov [rbp - 4], eax; mov edi, eax; call note; mov eax, [rbp - 4]; leave; ret\n"
        "2: mov eax, 4; ret\n"
        ".endm\n"
        ".text; wrappers:\n"
        "saving cuCtxGetDevice; saving cuDeviceGetAttribute; plain cuDeviceGet; plain cuDeviceGetCount, \"inc esi\"\n"
        "wrappers_end: .att_syntax");
