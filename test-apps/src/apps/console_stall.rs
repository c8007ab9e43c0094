//! A frame loop that reports on every frame. The cure reports on one in a hundred.

use crate::gpu::{Gpu, Result};

const FRAMES: u32 = 500;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    for frame in 0..FRAMES {
        gpu.frame(300)?;
        if !cured || frame % 100 == 0 {
            println!("frame {frame:4} {}", "#".repeat(200));
        }
    }
    gpu.expect_counters(FRAMES)
}
