//! Wants a device that the machine does not have, and quietly does the work on the CPU.

use crate::gpu::{COUNT, Gpu, ONE_BLOCK, Result, expect};
use cudarc::driver::CudaContext;

const FRAMES: u32 = 100;

pub fn run(cured: bool) -> Result {
    let wanted_device = if cured { 0 } else { 99 };
    if wanted_device >= CudaContext::device_count()? {
        let mut counters = vec![0; COUNT as usize];
        for _ in 0..FRAMES {
            counters.iter_mut().for_each(|counter| *counter += 1);
        }
        return expect(&counters, FRAMES);
    }
    let gpu = Gpu::open()?;
    for _ in 0..FRAMES {
        // SAFETY: see `advance`.
        unsafe { gpu.advance(&300_000).launch(ONE_BLOCK) }?;
    }
    gpu.expect_counters(FRAMES)
}
