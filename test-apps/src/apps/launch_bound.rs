//! Launches kernels that do almost nothing. The cure launches them 500 at a time, as a graph.

use crate::gpu::{Gpu, Result};

const FRAMES: u32 = 100;
const LAUNCHES: u32 = 500;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    if cured {
        gpu.replay(gpu.capture(LAUNCHES, 0)?, FRAMES)?;
    } else {
        (0..FRAMES * LAUNCHES).try_for_each(|_| gpu.launch(0))?;
    }
    gpu.expect_counters(FRAMES * LAUNCHES)
}
