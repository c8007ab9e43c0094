//! One piece of code for each hook, and the entry code that they share.
//!
//! The entry code builds a `Frame`, calls Rust, calls the real function, and calls Rust again. No
//! Rust frame is live during the real call, so cancellations and exceptions unwind through it.

use crate::call::frame::Frame;
use crate::call::{enter, leave};
use crate::hooks::{HOOKS, Hook, TABLE};
use std::arch::global_asm;
use std::mem::offset_of;

pub const THUNK_BYTES: usize = 16;
/// The part of a frame that the entry code does not push.
const SCRATCH: usize = offset_of!(Frame, hook);
const _: () = assert!(size_of::<Frame>().is_multiple_of(16) && size_of::<Frame>() == SCRATCH + 72);

global_asm!(
    ".pushsection .text.cuwhy_thunks, \"ax\", @progbits",
    ".balign 64",
    ".globl cuwhy_thunks",
    ".hidden cuwhy_thunks",
    "cuwhy_thunks:",
    ".cfi_startproc",
    ".set cuwhy_hook, 0",
    ".rept {hooks}",
    "    endbr64",
    "    lea r11, [rip + {table} + cuwhy_hook]",
    "    .byte 0xe9",
    "    .long 5f - . - 4",
    "    .set cuwhy_hook, cuwhy_hook + {hook_bytes}",
    ".endr",
    "5:  push rbp",
    "    .cfi_adjust_cfa_offset 8",
    "    .cfi_offset rbp, -16",
    "    mov rbp, rsp",
    "    .cfi_def_cfa_register rbp",
    "    push r9; push r8; push rcx; push rdx; push rsi; push rdi; push r11",
    "    sub rsp, {scratch}",
    "    movq [rsp], xmm0; movq [rsp + 8], xmm1; movq [rsp + 16], xmm2; movq [rsp + 24], xmm3",
    "    mov rdi, rsp",
    "    call {enter}",
    "    movq xmm0, [rsp]; movq xmm1, [rsp + 8]; movq xmm2, [rsp + 16]; movq xmm3, [rsp + 24]",
    // Copies as many stack words as `enter` said, keeping the stack aligned.
    "    test al, 1",
    "    jz 2f",
    "    push rax",
    "2:  test eax, eax",
    "    jz 4f",
    "3:  push qword ptr [rbp + 8 + rax * 8]",
    "    dec eax",
    "    jnz 3b",
    "4:  mov r11, [rbp - 56]; mov rdi, [rbp - 48]; mov rsi, [rbp - 40]; mov rdx, [rbp - 32]",
    "    mov rcx, [rbp - 24]; mov r8, [rbp - 16]; mov r9, [rbp - 8]",
    "    call [r11 + {real}]",
    "    lea rdi, [rbp - 56 - {scratch}]",
    "    mov rsi, rax",
    "    call {leave}",
    "    leave",
    "    .cfi_def_cfa rsp, 8",
    "    ret",
    ".cfi_endproc",
    ".popsection",
    table = sym TABLE,
    enter = sym enter,
    leave = sym leave,
    hooks = const HOOKS,
    hook_bytes = const size_of::<Hook>(),
    real = const offset_of!(Hook, real),
    scratch = const SCRATCH,
);

#[inline(always)]
pub fn address(index: usize) -> usize {
    unsafe extern "C" {
        safe static cuwhy_thunks: u8;
    }
    (&raw const cuwhy_thunks).addr() + index * THUNK_BYTES
}
