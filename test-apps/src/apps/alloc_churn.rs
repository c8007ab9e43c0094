//! Each frame allocates a scratch buffer and frees it. The cure keeps one.

use crate::gpu::{Gpu, Result};
use cudarc::driver::result::{free_sync, malloc_sync};

const FRAMES: u32 = 300;
const SCRATCH_BYTES: usize = 32 << 20;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    let frames_per_buffer = if cured { FRAMES } else { 1 };
    for _ in 0..FRAMES / frames_per_buffer {
        // SAFETY: nothing reads the buffer.
        let scratch = unsafe { malloc_sync(SCRATCH_BYTES) }?;
        (0..frames_per_buffer).try_for_each(|_| gpu.frame(300))?;
        // SAFETY: it is not used again.
        unsafe { free_sync(scratch) }?;
    }
    gpu.expect_counters(FRAMES)
}
