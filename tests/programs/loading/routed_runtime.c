// A runtime whose cudaGetDevice is built as NVIDIA's is. Two others are near misses: one has an
// instruction that cannot be moved, and one a handler for exceptions.
#include <stdint.h>

struct { int is_profiled; } tools;
static struct { void *tools; } globals = {&tools};
int has_ended, start_status, profiled, through_original, (*ask_driver)(int *);
extern char originals[], originals_end[];

__attribute__((used)) static void *find_globals(void) { return has_ended ? 0 : &globals; }

__attribute__((used)) static int start(void *given, unsigned char *caller) {
    // The instruction before a return address is a call, in one of these forms.
    int is_after_call = caller[-5] == 0xe8 || caller[-2] == 0xff || caller[-3] == 0xff || caller[-6] == 0xff;
    return given == &globals && is_after_call ? start_status : 999;
}

__attribute__((used)) static int work(int *device) {
    static __thread int calls;
    char *caller = __builtin_return_address(0);
    if ((uintptr_t)__builtin_frame_address(0) % 16) return 999;
    through_original += caller >= originals && caller < originals_end;
    return ++calls % 10 ? ask_driver ? ask_driver(device) : (*device = 0) : 101;
}

__attribute__((used)) static void profile(int local) { profiled += local == 7; }

__asm__(".intel_syntax noprefix\n"
        ".macro entry name, more; .globl \\name; .type \\name, @function; .balign 16; \\name: .cfi_startproc\n"
        "   push rbp; mov rbp, rsp; push r12; mov r12, rdi; push rbx; sub rsp, 0xc0\n"
        "   mov dword ptr [rbp - 0xc4], 7\n"
        "   \\more\n"
        "   call find_globals; mov rbx, rax; mov eax, 4; test rbx, rbx; {disp32} je 1f\n"
        "   mov rdi, rbx; mov rsi, [rbp + 8]; call start; test eax, eax; jne 1f\n"
        "   mov rax, [rbx]; mov edx, [rax]; test edx, edx; je 2f\n"
        "   lea rdi, [rbp - 0xc4]; mov edi, [rdi]; call profile; mov rdi, r12; call work\n"
        "1: add rsp, 0xc0; pop rbx; pop r12; pop rbp; ret\n"
        "2: mov rdi, r12; call work; jmp 1b; .cfi_endproc\n"
        ".endm\n"
        ".text; originals:\n"
        "entry cudaGetDevice; entry cudaStreamIsCapturing, \"mov rcx, [rip + globals]\"\n"
        "entry cudaPeekAtLastError, \".cfi_personality 0x1b, profile\"\n"
        "originals_end: .att_syntax");
