//! One piece of code for each hook. They are part of the library, so wrapping a function makes
//! no memory executable.

use crate::call::thread::{Local, Thread};
use crate::call::{dispatch, query_failed};
use crate::hooks::{HOOKS, Hook, QUERY_HOOKS, TABLE};
use cuwhy_format::layout::Cell;
use std::arch::global_asm;
use std::mem::offset_of;

const QUERY_BYTES: usize = 192;
const PLAIN_BYTES: usize = 16;
const PLAIN_START: usize = QUERY_HOOKS * QUERY_BYTES;
const _: () = assert!(size_of::<Cell>() == 1 << 4);

global_asm!(
    ".pushsection .text.cuwhy_thunks, \"ax\", @progbits",
    ".balign 64",
    ".globl cuwhy_thunks",
    ".hidden cuwhy_thunks",
    "cuwhy_thunks:",
    ".set cuwhy_hook, 0",
    ".cfi_startproc",
    // A trivial query is counted here, with no clock read. Each has its own copy, so that its
    // indirect call has a single target for the processor to predict.
    ".rept {query_hooks}",
    "6:  endbr64",
    "    mov rax, [rip + cuwhy_local@gottpoff]",
    "    mov r10, fs:[rax + {thread}]",
    "    test r10, r10",
    "    jz 7f",
    "    mov rax, [r10 + {cells}]",
    "    test rax, rax",
    "    jz 7f",
    "    mov r11d, esi",
    "    and r11w, [rip + {table} + cuwhy_hook + {cell_mask}]",
    "    add r11w, [rip + {table} + cuwhy_hook + {cell}]",
    "    movzx r11d, r11w",
    "    shl r11d, 4",
    "    add rax, r11",
    "    mov r11, [rax + {count}]",
    "    cmp r11, [rax + {next_sample}]",
    "    jae 7f",
    "    inc r11",
    "    mov [rax + {count}], r11",
    "    sub rsp, 24",
    "    .cfi_adjust_cfa_offset 24",
    "    mov rax, [r10 + {cells}]",
    "    mov r11, [r10 + {nested_cells}]",
    "    mov [rsp], r10",
    "    mov [rsp + 8], rax",
    "    mov [r10 + {cells}], r11",
    "    call [rip + {table} + cuwhy_hook + {real}]",
    "    mov r10, [rsp]",
    "    mov r11, [rsp + 8]",
    "    add rsp, 24",
    "    .cfi_adjust_cfa_offset -24",
    "    mov [r10 + {cells}], r11",
    "    test eax, eax",
    "    jnz 8f",
    "    ret",
    "7:  lea r11, [rip + {table} + cuwhy_hook]",
    "    jmp 9f",
    "8:  lea rdi, [rip + {table} + cuwhy_hook]",
    "    mov esi, eax",
    "    mov rdx, [rsp]",
    "    jmp {query_failed}",
    "    .org 6b + {query_bytes}, 0xcc",
    "    .set cuwhy_hook, cuwhy_hook + {hook_bytes}",
    ".endr",
    ".rept {hooks} - {query_hooks}",
    "6:  endbr64",
    "    lea r11, [rip + {table} + cuwhy_hook]",
    "    .byte 0xe9",
    "    .long 9f - . - 4",
    "    .org 6b + {plain_bytes}, 0xcc",
    "    .set cuwhy_hook, cuwhy_hook + {hook_bytes}",
    ".endr",
    // Builds a `Frame` and calls `dispatch`, with the hook in r11.
    "9:  push rbp",
    "    .cfi_adjust_cfa_offset 8",
    "    .cfi_offset rbp, -16",
    "    mov rbp, rsp",
    "    .cfi_def_cfa_register rbp",
    "    sub rsp, 80",
    "    mov [rsp], rdi",
    "    mov [rsp + 8], rsi",
    "    mov [rsp + 16], rdx",
    "    mov [rsp + 24], rcx",
    "    mov [rsp + 32], r8",
    "    mov [rsp + 40], r9",
    "    movq [rsp + 48], xmm0",
    "    movq [rsp + 56], xmm1",
    "    movq [rsp + 64], xmm2",
    "    movq [rsp + 72], xmm3",
    "    mov rdi, r11",
    "    mov rsi, rsp",
    "    call {dispatch}",
    "    leave",
    "    .cfi_def_cfa rsp, 8",
    "    ret",
    ".cfi_endproc",
    ".popsection",
    table = sym TABLE,
    dispatch = sym dispatch,
    query_failed = sym query_failed,
    hooks = const HOOKS,
    query_hooks = const QUERY_HOOKS,
    query_bytes = const QUERY_BYTES,
    plain_bytes = const PLAIN_BYTES,
    hook_bytes = const size_of::<Hook>(),
    real = const offset_of!(Hook, real),
    cell = const offset_of!(Hook, cell),
    cell_mask = const offset_of!(Hook, cell_mask),
    thread = const offset_of!(Local, thread),
    cells = const offset_of!(Thread, cells),
    nested_cells = const offset_of!(Thread, nested_cells),
    count = const offset_of!(Cell, count),
    next_sample = const offset_of!(Cell, next_sample),
);

unsafe extern "C" {
    safe static cuwhy_thunks: u8;
}

fn start() -> usize {
    (&raw const cuwhy_thunks).addr()
}

pub fn address(index: usize) -> usize {
    match index.checked_sub(QUERY_HOOKS) {
        None => start() + index * QUERY_BYTES,
        Some(plain) => start() + PLAIN_START + plain * PLAIN_BYTES,
    }
}

/// The hook whose thunk starts at this address.
pub fn index_of(thunk: usize) -> Option<usize> {
    let offset = thunk.checked_sub(start())?;
    let index = match offset.checked_sub(PLAIN_START) {
        None => offset / QUERY_BYTES,
        Some(plain) => QUERY_HOOKS + plain / PLAIN_BYTES,
    };
    (index < HOOKS && address(index) == thunk).then_some(index)
}
