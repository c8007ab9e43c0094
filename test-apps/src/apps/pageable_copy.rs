//! Uploads each frame's input from an ordinary vector. The cure pins the buffer.

use crate::gpu::{Gpu, Result};

const FRAMES: u32 = 100;
const INPUT_BYTES: usize = 8 << 20;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    let mut input = gpu.stream.alloc_zeros::<u8>(INPUT_BYTES)?;
    let ordinary = vec![1; INPUT_BYTES];
    // SAFETY: it is filled before it is read.
    let mut pinned = unsafe { gpu.context.alloc_pinned::<u8>(INPUT_BYTES) }?;
    pinned.as_mut_slice()?.fill(1);
    let source = if cured { pinned.as_slice()? } else { &ordinary };
    for _ in 0..FRAMES {
        gpu.stream.memcpy_htod(source, &mut input)?;
        gpu.frame(300)?;
    }
    gpu.expect_counters(FRAMES)
}
