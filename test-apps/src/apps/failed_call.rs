//! Asks for more threads in a block than any GPU allows, and looks wonderfully fast.

use crate::gpu::{Gpu, Result};
use cudarc::driver::LaunchConfig;

const FRAMES: u32 = 100;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    let shape =
        if cured { gpu.shape } else { LaunchConfig { block_dim: (2048, 1, 1), ..gpu.shape } };
    for _ in 0..FRAMES {
        // SAFETY: see `advance`.
        let _unchecked = unsafe { gpu.advance(&300_000).launch(shape) };
    }
    gpu.expect_counters(if cured { FRAMES } else { 0 })
}
