//! A line for debugging that was never taken out.

use crate::gpu::{Gpu, Result, set_variable};

const LAUNCHES: u32 = 10_000;

pub fn run(cured: bool) -> Result {
    set_variable("CUDA_LAUNCH_BLOCKING", if cured { "0" } else { "1" });
    let gpu = Gpu::open()?;
    (0..LAUNCHES).try_for_each(|_| gpu.launch(8))?;
    gpu.expect_counters(LAUNCHES)
}
