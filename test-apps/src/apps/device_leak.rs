//! Each frame allocates a buffer for its result, and nothing frees it. The cure allocates once.

use crate::gpu::{Gpu, Result};
use cudarc::driver::result::malloc_sync;

const FRAMES: u32 = 80;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    for frame in 0..FRAMES {
        gpu.launch(2500)?;
        if !cured || frame == 0 {
            // SAFETY: nothing reads the buffer.
            unsafe { malloc_sync(1 << 20) }?;
        }
        gpu.stream.synchronize()?;
    }
    gpu.expect_counters(FRAMES)
}
