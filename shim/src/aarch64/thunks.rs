//! One piece of code for each hook, and the entry code that they share.
//!
//! A trivial query between samples is counted here. For any other call the entry code builds a
//! `Frame`, calls Rust, calls the real function, and calls Rust again. No Rust frame is live during
//! the real call, so cancellations and exceptions unwind through it.

use crate::call::frame::Frame;
use crate::call::thread::Local;
use crate::call::{enter, leave, query_failed};
use crate::hooks::{HOOKS, Hook, TABLE};
use crate::live::{LIVE, Live};
use cuwhy_format::layout::Cell;
use std::arch::global_asm;
use std::mem::offset_of;

const THUNK_BYTES: usize = 16;
/// The part of a frame below the saved frame pointer and link register.
const BELOW: usize = size_of::<Frame>() - 16;
const _: () = assert!(BELOW.is_multiple_of(16) && BELOW == offset_of!(Frame, hook) + 72);

global_asm!(
    ".pushsection .text.cuwhy_thunks, \"ax\", @progbits",
    ".balign 64",
    ".globl cuwhy_thunks",
    ".hidden cuwhy_thunks",
    "cuwhy_thunks:",
    ".cfi_startproc",
    ".set cuwhy_hook, 0",
    ".rept {hooks}",
    "    bti c",
    "    adrp x16, {table} + cuwhy_hook",
    "    add x16, x16, :lo12:{table} + cuwhy_hook",
    "    b 4f",
    "    .set cuwhy_hook, cuwhy_hook + {hook_bytes}",
    ".endr",
    "4:  ldrb w9, [x16, #{is_counted}]",
    "    cbz w9, 5f",
    "    adrp x9, {live}; ldr x9, [x9, :lo12:{live}]; ldr x9, [x9, #{cells_mask}]",
    "    adrp x11, :gottprel:cuwhy_local; ldr x11, [x11, :gottprel_lo12:cuwhy_local]",
    "    mrs x10, tpidr_el0; add x10, x10, x11; ldr x11, [x10, #{cells}]",
    "    ands x9, x9, x11",
    "    b.eq 5f",
    "    ldrh w12, [x16, #{cell_mask}]; and w12, w12, w1; ldrh w13, [x16, #{cell}]; add w12, w12, w13",
    "    add x9, x9, x12, lsl #4",
    "    ldrsh w12, [x9]; subs w12, w12, #1; strh w12, [x9]",
    "    b.mi 5f",
    "    stp x29, x30, [sp, #-48]!",
    "    .cfi_def_cfa_offset 48; .cfi_offset x29, -48; .cfi_offset x30, -40",
    "    mov x29, sp",
    "    stp x10, x11, [sp, #16]; str x16, [sp, #32]",
    "    orr x11, x11, #{nested}; str x11, [x10, #{cells}]",
    "    ldr x16, [x16, #{real}]",
    "    blr x16",
    "    ldp x10, x11, [sp, #16]; str x11, [x10, #{cells}]; ldr x9, [sp, #32]",
    "    ldp x29, x30, [sp], #48",
    "    .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
    "    cbnz w0, 3f",
    "    ret",
    "3:  mov w1, w0; mov x0, x9; mov x2, x30",
    "    b {query_failed}",
    //
    "5:  stp x29, x30, [sp, #-16]!",
    "    .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
    "    mov x29, sp",
    "    .cfi_def_cfa_register x29",
    "    sub sp, sp, #{below}",
    "    stp x0, x1, [x29, #-64]; stp x2, x3, [x29, #-48]; stp x4, x5, [x29, #-32]; stp x6, x7, [x29, #-16]",
    "    stur x16, [x29, #-72]; stp d0, d1, [sp]; stp d2, d3, [sp, #16]",
    "    mov x0, sp",
    "    bl {enter}",
    "    ldp d0, d1, [sp]; ldp d2, d3, [sp, #16]",
    // Copies as many stack words as `enter` said, keeping the stack aligned.
    "    add x9, x0, #1; and x9, x9, #-2; sub sp, sp, x9, lsl #3",
    "    add x10, x29, #16",
    "    cbz x0, 7f",
    "6:  sub x0, x0, #1; ldr x9, [x10, x0, lsl #3]; str x9, [sp, x0, lsl #3]",
    "    cbnz x0, 6b",
    "7:  ldp x0, x1, [x29, #-64]; ldp x2, x3, [x29, #-48]; ldp x4, x5, [x29, #-32]; ldp x6, x7, [x29, #-16]",
    "    ldur x16, [x29, #-72]; ldr x16, [x16, #{real}]",
    "    blr x16",
    "    mov x1, x0",
    "    sub x0, x29, #{below}",
    "    bl {leave}",
    "    mov sp, x29",
    "    ldp x29, x30, [sp], #16",
    "    .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30",
    "    ret",
    ".cfi_endproc",
    ".popsection",
    table = sym TABLE,
    live = sym LIVE,
    enter = sym enter,
    leave = sym leave,
    query_failed = sym query_failed,
    hooks = const HOOKS,
    hook_bytes = const size_of::<Hook>(),
    real = const offset_of!(Hook, real),
    is_counted = const offset_of!(Hook, is_counted),
    cell = const offset_of!(Hook, cell),
    cell_mask = const offset_of!(Hook, cell_mask),
    cells_mask = const offset_of!(Live, cells_mask),
    cells = const offset_of!(Local, cells),
    nested = const size_of::<Cell>(),
    below = const BELOW,
);

#[inline(always)]
pub fn address(index: usize) -> usize {
    unsafe extern "C" {
        safe static cuwhy_thunks: u8;
    }
    (&raw const cuwhy_thunks).addr() + index * THUNK_BYTES
}
