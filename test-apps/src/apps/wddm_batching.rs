//! Expects its kernel to run while it works on the host, but the launch is held back until the
//! wait. The cure submits it with a query.

use crate::gpu::{Gpu, Result, compute};
use cudarc::driver::sys::cuStreamQuery;
use std::time::Duration;

const FRAMES: u32 = 20;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    for _ in 0..FRAMES {
        gpu.launch(10_000)?;
        if cured {
            // SAFETY: the stream is valid.
            let _not_ready = unsafe { cuStreamQuery(gpu.stream.cu_stream()) };
        }
        compute(Duration::from_millis(7));
        gpu.stream.synchronize()?;
    }
    gpu.expect_counters(FRAMES)
}
