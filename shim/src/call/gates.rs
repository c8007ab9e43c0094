//! A thread's first look-up for each submission, which the express hooks make before the real call.

use super::arguments::Launched;
use std::cell::Cell;

pub const GATE_BITS: u32 = 11;
pub const ROW_FACTOR: u32 = 0x2f6b;
pub const MIX_FACTOR: u32 = 0x61c8_8647;

/// One kernel's, in one shape and stream, unless two collide. Zeros are valid.
#[repr(C)]
pub struct Gate {
    /// How many more submissions go by until one is timed on the GPU.
    pub left: Cell<i16>,
    /// Where the thread's cache had the last one. It may be stale.
    pub known: Cell<u16>,
}

pub type Gates = [Gate; 1 << GATE_BITS];

/// As the express hooks work it out. The stream is the one that the program named.
pub fn index(Launched { handle, shape, stream }: Launched) -> usize {
    let ([x, y, z], [width, ..]) = (shape.grid, shape.block);
    let terms = [x, z, width, shape.dynamic_shared_bytes, stream as u32, handle as u32];
    let sum = terms.into_iter().fold(y.wrapping_mul(ROW_FACTOR), u32::wrapping_add);
    (sum.wrapping_mul(MIX_FACTOR) >> (u32::BITS - GATE_BITS)) as usize
}
