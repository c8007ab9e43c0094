//! Waits for each small kernel before it launches the next. The cure waits at the end.

use crate::gpu::{Gpu, Result};

const LAUNCHES: u32 = 10_000;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    (0..LAUNCHES).try_for_each(|_| if cured { gpu.launch(8) } else { gpu.frame(8) })?;
    gpu.expect_counters(LAUNCHES)
}
