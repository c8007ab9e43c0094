//! A frame loop that reports on every frame. The cure reports on one in a hundred.

use crate::gpu::{Gpu, ONE_BLOCK, Result};

const FRAMES: u32 = 500;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    for frame in 0..FRAMES {
        // SAFETY: see `advance`.
        unsafe { gpu.advance(&300_000).launch(ONE_BLOCK) }?;
        gpu.stream.synchronize()?;
        if !cured || frame % 100 == 0 {
            println!("frame {frame:4} {}", "#".repeat(200));
        }
    }
    gpu.expect_counters(FRAMES)
}
