//! Prepares a frame only once the last is done. The cure prepares it while the last one runs.

use crate::gpu::{Gpu, Result, compute};
use std::time::Duration;

const FRAMES: u32 = 40;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    for _ in 0..FRAMES {
        gpu.launch(8000)?;
        if !cured {
            gpu.stream.synchronize()?;
        }
        compute(Duration::from_millis(2));
    }
    gpu.expect_counters(FRAMES)
}
