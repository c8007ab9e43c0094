//! One piece of code for each hook, and the entry code that they share.
//!
//! The entry code builds a `Frame`, calls Rust, calls the real function, and calls Rust again. No
//! Rust frame is live during the real call, so cancellations and exceptions unwind through it.
//! A launch is mostly cache misses, ours included, so launches have short entries of their own.

use super::frame::Frame;
use crate::call::{enter, launch, leave};
use crate::hooks::{HOOKS, Hook, TABLE};
use std::arch::global_asm;
use std::mem::offset_of;

/// The first hooks are in banks for launches, by the number of their stack words.
pub const LAUNCH_BANKS: [u8; 3] = [0, 2, 5];
pub const BANK_HOOKS: usize = 64;
const THUNK_BYTES: usize = 16;
/// The part of a frame that the entry code does not push.
const SCRATCH: usize = offset_of!(Frame, hook);
const _: () = assert!(size_of::<Frame>() % 16 == 0 && size_of::<Frame>() == SCRATCH + 72);

global_asm!(
    ".macro cuwhy_thunks count, entry",
    "  .rept \\count",
    "    .balign {thunk_bytes}, 0xcc",
    "    endbr64",
    "    lea r11, [rip + {table} + cuwhy_hook]",
    "    .byte 0xe9",
    "    .long \\entry - . - 4",
    "    .set cuwhy_hook, cuwhy_hook + {hook_bytes}",
    "  .endr",
    ".endm",
    //
    ".macro cuwhy_save name",
    "    .balign 64",
    "\\name:",
    "    .cfi_startproc",
    "    push rbp",
    "    .cfi_adjust_cfa_offset 8",
    "    .cfi_offset rbp, -16",
    "    mov rbp, rsp",
    "    .cfi_def_cfa_register rbp",
    "    push r9; push r8; push rcx; push rdx; push rsi; push rdi; push r11",
    "    sub rsp, {scratch}",
    "    mov rdi, rsp",
    ".endm",
    //
    ".macro cuwhy_restore",
    "    mov r11, [rbp - 56]; mov rdi, [rbp - 48]; mov rsi, [rbp - 40]; mov rdx, [rbp - 32]",
    "    mov rcx, [rbp - 24]; mov r8, [rbp - 16]; mov r9, [rbp - 8]",
    ".endm",
    //
    ".macro cuwhy_call leave",
    "    call [r11 + {real}]",
    "    lea rdi, [rbp - 56 - {scratch}]",
    "    mov rsi, rax",
    "    call \\leave",
    "    leave",
    "    .cfi_def_cfa rsp, 8",
    "    ret",
    "    .cfi_endproc",
    ".endm",
    //
    ".macro cuwhy_launch name, words",
    "    cuwhy_save \\name",
    "    call {enter_launch}",
    "    cuwhy_restore",
    "    test al, al",
    "    jnz 2f",
    "    .cfi_remember_state",
    "    leave",
    "    .cfi_def_cfa rsp, 8",
    "    jmp [r11 + {real}]",
    "    .cfi_restore_state",
    "2:  .if \\words % 2; push rax; .endif",
    "    .set cuwhy_word, \\words",
    "    .rept \\words",
    "      push qword ptr [rbp + 8 + cuwhy_word * 8]",
    "      .set cuwhy_word, cuwhy_word - 1",
    "    .endr",
    "    cuwhy_call {leave_launch}",
    ".endm",
    //
    ".pushsection .text.cuwhy_thunks, \"ax\", @progbits",
    "    cuwhy_save cuwhy_any_call",
    "    movq [rsp], xmm0; movq [rsp + 8], xmm1; movq [rsp + 16], xmm2; movq [rsp + 24], xmm3",
    "    call {enter}",
    "    movq xmm0, [rsp]; movq xmm1, [rsp + 8]; movq xmm2, [rsp + 16]; movq xmm3, [rsp + 24]",
    "    test al, 1",
    "    jz 2f",
    "    push rax",
    "2:  test eax, eax",
    "    jz 4f",
    "3:  push qword ptr [rbp + 8 + rax * 8]",
    "    dec eax",
    "    jnz 3b",
    "4:  cuwhy_restore",
    "    cuwhy_call {leave}",
    //
    "    cuwhy_launch cuwhy_launch_first, {first}",
    "    cuwhy_launch cuwhy_launch_second, {second}",
    "    cuwhy_launch cuwhy_launch_third, {third}",
    //
    "    .balign 64",
    "    .globl cuwhy_first_thunk",
    "    .hidden cuwhy_first_thunk",
    "cuwhy_first_thunk:",
    "    .cfi_startproc",
    "    .set cuwhy_hook, 0",
    "    cuwhy_thunks {bank}, cuwhy_launch_first",
    "    cuwhy_thunks {bank}, cuwhy_launch_second",
    "    cuwhy_thunks {bank}, cuwhy_launch_third",
    "    cuwhy_thunks {others}, cuwhy_any_call",
    "    .cfi_endproc",
    ".popsection",
    table = sym TABLE,
    enter = sym enter,
    leave = sym leave,
    enter_launch = sym launch::enter,
    leave_launch = sym launch::leave,
    first = const LAUNCH_BANKS[0],
    second = const LAUNCH_BANKS[1],
    third = const LAUNCH_BANKS[2],
    bank = const BANK_HOOKS,
    others = const HOOKS - LAUNCH_BANKS.len() * BANK_HOOKS,
    thunk_bytes = const THUNK_BYTES,
    hook_bytes = const size_of::<Hook>(),
    real = const offset_of!(Hook, real),
    scratch = const SCRATCH,
);

pub fn address(index: usize) -> usize {
    unsafe extern "C" {
        safe static cuwhy_first_thunk: u8;
    }
    (&raw const cuwhy_first_thunk).addr() + index * THUNK_BYTES
}
