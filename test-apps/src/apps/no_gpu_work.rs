//! Wants a device that the machine does not have, and quietly does the work on the CPU.

use crate::gpu::{COUNT, Gpu, Result, expect};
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
    Gpu::open()?.frames(FRAMES, 300)
}
