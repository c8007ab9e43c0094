//! The express path's hooks, written by hand to run straight through with no register saved.
//! `call::express` says what they do.

use crate::call::express::{BANK_HOOKS, BANKS, Express, Phase, finish};
use crate::call::gpu_time::{GATE_BITS, MIX_FACTOR, ROW_FACTOR};
use crate::call::launches::Signature;
use crate::call::thread::{Local, Memory};
use crate::hooks::{Hook, TABLE};
use cuwhy_format::layout::{Cell, Slot};
use std::arch::global_asm;
use std::mem::offset_of;

const HOOK_BYTES: usize = 448;

global_asm!(
    // Leaves the time in xmm2. It waits for every load before it, so it comes as early as it can.
    ".macro cuwhy_clock",
    "    movq xmm2, rdx",
    "    rdtsc",
    "    shl rdx, 32",
    "    or rax, rdx",
    "    movq rdx, xmm2",
    "    movq xmm2, rax",
    ".endm",
    //
    ".macro cuwhy_local_in_r11",
    "    mov r11, [rip + cuwhy_local@gottpoff]",
    ".endm",
    //
    // Leaves the thread's `Express` in r10, if it is in that phase, or goes to the general path.
    ".macro cuwhy_expect phase",
    "    mov r10, fs:[r11 + {thread}]",
    "    test r10, r10",
    "    jz 7f",
    "    cmp byte ptr [r10 + {phase}], \\phase",
    "    jne 7f",
    ".endm",
    //
    // Makes and times the real call, which takes that many words on the stack.
    ".macro cuwhy_call words",
    "    or qword ptr fs:[r11 + {cells}], {nested}",
    "    push r10",
    "    .cfi_adjust_cfa_offset 8",
    "    mov [r10 + {depth}], rsp",
    "    mov r10, [r10 + {slot}]",
    "    movq qword ptr [r10 + {since}], xmm2",
    "    movzx eax, word ptr [rip + {table} + cuwhy_index * {hook_size} + {function}]",
    "    inc eax",
    "    mov [r10 + {in_flight}], rax",
    "    .set cuwhy_pushed, (\\words + 1) & ~1",
    "    .if \\words % 2",
    "      push rax",
    "      .cfi_adjust_cfa_offset 8",
    "    .endif",
    "    .rept \\words",
    "      push qword ptr [rsp + (\\words + \\words % 2 + 1) * 8]",
    "      .cfi_adjust_cfa_offset 8",
    "    .endr",
    "    call [rip + {table} + cuwhy_index * {hook_size} + {real}]",
    "    mov edi, eax",
    "    rdtsc",
    "    shl rdx, 32",
    "    or rdx, rax",
    "    .if \\words",
    "      add rsp, cuwhy_pushed * 8",
    "      .cfi_adjust_cfa_offset -cuwhy_pushed * 8",
    "    .endif",
    "    pop rsi",
    "    .cfi_adjust_cfa_offset -8",
    "    jmp {finish}",
    ".endm",
    //
    ".macro cuwhy_end",
    "7:  jmp cuwhy_thunks + cuwhy_index * {thunk_bytes}",
    "    .org 6b + {hook_bytes}, 0xcc",
    "    .set cuwhy_index, cuwhy_index + 1",
    ".endm",
    //
    ".macro cuwhy_runtime words",
    "6:  endbr64",
    "    cuwhy_clock",
    "    cuwhy_local_in_r11",
    "    cuwhy_expect {ready}",
    "    mov byte ptr [r10 + {phase}], {awaiting}",
    "    mov dword ptr [r10 + {hooks}], cuwhy_index",
    "    cuwhy_call \\words",
    "    cuwhy_end",
    ".endm",
    //
    // `stash` copies the arguments, and may use rax, xmm0 and xmm1. Then their gate is counted down.
    ".macro cuwhy_gate stash",
    "    \\stash",
    "    imul eax, dword ptr [r10 + {config} + 4], {row_factor}",
    "    add eax, [r10 + {config}]",
    "    add eax, [r10 + {handle}]",
    "    imul eax, eax, {mix_factor}",
    "    shr eax, 32 - {gate_bits}",
    "    dec word ptr [r10 + rax * 2 + {gates}]",
    "    js 7f",
    "    mov byte ptr [r10 + {phase}], {stashed}",
    ".endm",
    //
    ".macro cuwhy_under_runtime stash, words",
    "    cuwhy_expect {awaiting}",
    "    cuwhy_gate \\stash",
    "    or dword ptr [r10 + {hooks}], cuwhy_index << 16",
    "    jmp [rip + {table} + cuwhy_index * {hook_size} + {real}]",
    ".endm",
    //
    ".macro cuwhy_directly stash, words",
    "    cuwhy_clock",
    "    cuwhy_expect {ready}",
    "    cuwhy_gate \\stash",
    "    mov dword ptr [r10 + {hooks}], cuwhy_index * 0x10001",
    "    cuwhy_call \\words",
    ".endm",
    //
    // The usual way to be called falls through. Libraries call the forms with no stack words directly.
    ".macro cuwhy_driver stash, words",
    "6:  endbr64",
    "    cuwhy_local_in_r11",
    "    test byte ptr fs:[r11 + {cells}], {nested}",
    "    .if \\words",
    "      jz 2f",
    "      cuwhy_under_runtime \\stash, \\words",
    "2:    cuwhy_directly \\stash, \\words",
    "    .else",
    "      jnz 2f",
    "      cuwhy_directly \\stash, \\words",
    "2:    cuwhy_under_runtime \\stash, \\words",
    "    .endif",
    "    cuwhy_end",
    ".endm",
    //
    ".macro cuwhy_stash_arguments",
    "    mov [r10 + {handle}], rdi",
    "    mov [r10 + {config}], esi; mov [r10 + {config} + 4], edx; mov [r10 + {config} + 8], ecx",
    "    mov [r10 + {config} + 12], r8d; mov [r10 + {config} + 16], r9d",
    "    mov eax, [rsp + 8]; mov [r10 + {config} + 20], eax",
    "    mov eax, [rsp + 16]; mov [r10 + {config} + 24], eax",
    "    mov rax, [rsp + 24]; mov [r10 + {config} + 32], rax",
    ".endm",
    //
    // The thread has a context and names a kernel, so the driver would read the configuration too.
    ".macro cuwhy_stash_config",
    "    test rdi, rdi",
    "    jz 7f",
    "    test rsi, rsi",
    "    jz 7f",
    "    mov [r10 + {handle}], rsi",
    "    movups xmm0, [rdi]; movups xmm1, [rdi + 12]; mov rax, [rdi + 32]",
    "    movups [r10 + {config}], xmm0; movups [r10 + {config} + 12], xmm1; mov [r10 + {config} + 32], rax",
    ".endm",
    //
    ".macro cuwhy_stash_graph",
    "    mov [r10 + {handle}], rdi",
    "    xorps xmm0, xmm0",
    "    movups [r10 + {config}], xmm0; movups [r10 + {config} + 12], xmm0; mov [r10 + {config} + 32], rsi",
    ".endm",
    //
    ".macro cuwhy_stash_transfer",
    "    mov qword ptr [r10 + {handle}], cuwhy_index",
    "    mov [r10 + {count}], rdx; mov [r10 + {source}], rsi",
    "    mov rax, rdx; or al, 1; bsr rax, rax; movd xmm0, eax",
    "    movups [r10 + {config}], xmm0",
    "    xorps xmm0, xmm0",
    "    movups [r10 + {config} + 12], xmm0; mov [r10 + {config} + 32], rcx",
    ".endm",
    //
    // The banks are interleaved, so that the hooks in use share a page or two.
    ".pushsection .text.cuwhy_express, \"ax\", @progbits",
    ".balign 4096",
    ".globl cuwhy_express_hooks",
    ".hidden cuwhy_express_hooks",
    "cuwhy_express_hooks:",
    ".cfi_startproc",
    ".set cuwhy_index, 0",
    ".rept {bank_hooks}",
    "    cuwhy_runtime 0",
    "    cuwhy_runtime 2",
    "    cuwhy_driver cuwhy_stash_arguments, 5",
    "    cuwhy_driver cuwhy_stash_config, 0",
    "    cuwhy_driver cuwhy_stash_graph, 0",
    "    cuwhy_driver cuwhy_stash_transfer, 0",
    "    cuwhy_runtime 0",
    ".endr",
    ".cfi_endproc",
    ".popsection",
    table = sym TABLE,
    finish = sym finish,
    bank_hooks = const BANK_HOOKS,
    hook_bytes = const HOOK_BYTES,
    thunk_bytes = const super::thunks::THUNK_BYTES,
    hook_size = const size_of::<Hook>(),
    real = const offset_of!(Hook, real),
    function = const offset_of!(Hook, function),
    thread = const offset_of!(Local, thread),
    cells = const offset_of!(Local, cells),
    nested = const size_of::<Cell>(),
    phase = const offset_of!(Express, phase),
    hooks = const offset_of!(Express, signature) + offset_of!(Signature, hooks),
    depth = const offset_of!(Express, depth),
    count = const offset_of!(Express, count),
    source = const offset_of!(Express, source),
    gates = const offset_of!(Memory, gates),
    gate_bits = const GATE_BITS,
    row_factor = const ROW_FACTOR,
    mix_factor = const MIX_FACTOR,
    slot = const offset_of!(Express, slot),
    handle = const offset_of!(Express, signature) + offset_of!(Signature, handle),
    config = const offset_of!(Express, signature) + offset_of!(Signature, grid),
    in_flight = const offset_of!(Slot, in_flight),
    since = const offset_of!(Slot, in_flight_since),
    ready = const Phase::Ready as u8,
    awaiting = const Phase::Awaiting as u8,
    stashed = const Phase::Stashed as u8,
);

/// The code that stands in for the hook at this index, which is in a bank.
pub fn address(index: usize) -> usize {
    const _: () = assert!(BANKS == 7);
    unsafe extern "C" {
        safe static cuwhy_express_hooks: u8;
    }
    (&raw const cuwhy_express_hooks).addr() + index * HOOK_BYTES
}
