//! One piece of code for each hook, and the entry code that they share.
//!
//! A trivial query between samples is counted here. For any other call the entry code builds a
//! `Frame`, calls Rust, calls the real function, and calls Rust again. No Rust frame is live during
//! the real call, so exceptions unwind through it.

use crate::call::frame::Frame;
use crate::call::thread::Local;
use crate::call::{enter, leave, query_failed};
use crate::hooks::{HOOKS, Hook, TABLE};
use crate::os::proxy::resolve;
use cuwhy_format::layout::Cell;
use std::arch::global_asm;
use std::mem::offset_of;

const THUNK_BYTES: usize = 16;
/// The part of a frame below the saved frame pointer.
const BELOW: usize = size_of::<Frame>() - 16;
const _: () = assert!(BELOW.is_multiple_of(16) && BELOW == offset_of!(Frame, hook) + 8);

global_asm!(
    ".macro cuwhy_open_frame",
    "    push rbp",
    "    .seh_pushreg rbp",
    "    mov rbp, rsp",
    "    .seh_setframe rbp, 0",
    "    .seh_endprologue",
    "    mov [rbp + 16], rcx; mov [rbp + 24], rdx; mov [rbp + 32], r8; mov [rbp + 40], r9",
    "    sub rsp, {below} + 32",
    "    mov [rbp - 8], r11",
    "    movq [rsp + 32], xmm0; movq [rsp + 40], xmm1; movq [rsp + 48], xmm2; movq [rsp + 56], xmm3",
    ".endm",
    //
    ".macro cuwhy_restore_arguments",
    "    movq xmm0, [rsp + 32]; movq xmm1, [rsp + 40]; movq xmm2, [rsp + 48]; movq xmm3, [rsp + 56]",
    "    mov rcx, [rbp + 16]; mov rdx, [rbp + 24]; mov r8, [rbp + 32]; mov r9, [rbp + 40]",
    ".endm",
    //
    ".text",
    ".balign 64",
    ".globl cuwhy_thunks",
    "cuwhy_thunks:",
    ".set cuwhy_hook, 0",
    ".rept {hooks}",
    "    lea r11, [rip + {table} + cuwhy_hook]",
    "    .byte 0xe9",
    "    .long 4f - . - 4",
    "    .long 0xcccccccc",
    "    .set cuwhy_hook, cuwhy_hook + {hook_bytes}",
    ".endr",
    "4:  cmp byte ptr [r11 + {is_counted}], 0",
    "    je cuwhy_record",
    "    mov eax, [rip + _tls_index]; mov r10, gs:[0x58]; mov r10, [r10 + rax * 8]",
    "    lea rax, [rip + cuwhy_local]; sub rax, [rip + _tls_used]; add r10, rax",
    "    cmp qword ptr [r10 + {cells}], 0",
    "    je cuwhy_record",
    "    movzx eax, word ptr [r11 + {cell_mask}]; and eax, edx; add ax, [r11 + {cell}]; shl eax, 4",
    "    add rax, [r10 + {cells}]",
    "    dec word ptr [rax]",
    "    js cuwhy_record",
    //
    "cuwhy_count:",
    ".seh_proc cuwhy_count",
    "    sub rsp, 56",
    "    .seh_stackalloc 56",
    "    .seh_endprologue",
    "    mov rax, [r10 + {cells}]; mov [rsp + 32], r10; mov [rsp + 40], r11; mov [rsp + 48], rax",
    "    or al, {nested}; mov [r10 + {cells}], rax",
    "    call [r11 + {real}]",
    "    mov r10, [rsp + 32]; mov rcx, [rsp + 48]; mov [r10 + {cells}], rcx",
    "    test eax, eax",
    "    jz 2f",
    "    mov rcx, [rsp + 40]; mov edx, eax; mov r8, [rsp + 56]",
    "    call {query_failed}",
    "    nop",
    "2:  add rsp, 56",
    "    ret",
    ".seh_endproc",
    //
    "cuwhy_record:",
    ".seh_proc cuwhy_record",
    "    cuwhy_open_frame",
    "    lea rcx, [rbp - {below}]",
    "    call {enter}",
    "    cuwhy_restore_arguments",
    // Copies as many stack words as `enter` said, keeping the stack aligned.
    "    test al, 1",
    "    jz 2f",
    "    push rax",
    "2:  test eax, eax",
    "    jz 4f",
    "3:  push qword ptr [rbp + 40 + rax * 8]",
    "    dec eax",
    "    jnz 3b",
    "4:  sub rsp, 32",
    "    mov r11, [rbp - 8]",
    "    call [r11 + {real}]",
    "    lea rcx, [rbp - {below}]",
    "    mov rdx, rax",
    "    call {leave}",
    "    nop",
    "    lea rsp, [rbp]",
    "    pop rbp",
    "    ret",
    ".seh_endproc",
    //
    // The first call of one of the proxy's exports, whose record is in r11.
    ".globl cuwhy_resolve",
    "cuwhy_resolve:",
    ".seh_proc cuwhy_resolve",
    "    cuwhy_open_frame",
    "    mov rcx, r11",
    "    call {resolve}",
    "    cuwhy_restore_arguments",
    "    lea rsp, [rbp]",
    "    pop rbp",
    "    jmp rax",
    ".seh_endproc",
    table = sym TABLE,
    enter = sym enter,
    leave = sym leave,
    query_failed = sym query_failed,
    resolve = sym resolve,
    hooks = const HOOKS,
    hook_bytes = const size_of::<Hook>(),
    real = const offset_of!(Hook, real),
    is_counted = const offset_of!(Hook, is_counted),
    cell = const offset_of!(Hook, cell),
    cell_mask = const offset_of!(Hook, cell_mask),
    cells = const offset_of!(Local, cells),
    nested = const size_of::<Cell>(),
    below = const BELOW,
);

unsafe extern "C" {
    safe static cuwhy_thunks: u8;
    pub fn cuwhy_resolve();
}

#[inline(always)]
pub fn address(index: usize) -> usize {
    (&raw const cuwhy_thunks).addr() + index * THUNK_BYTES
}

/// The body of an export that jumps through the first word of `$record`, with that in r11.
macro_rules! jump_through {
    ($record:path) => {
        std::arch::naked_asm!("lea r11, [rip + {}]", "jmp [r11]", sym $record)
    };
}
pub(crate) use jump_through;
