//! A frame loop that sizes its work by the device's clocks, which the driver reads from the
//! hardware each time. The cure asks once.

use crate::gpu::{Gpu, ONE_BLOCK, Result};
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
};

const FRAMES: u32 = 400;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    let mut slowest_khz = 0;
    for frame in 0..FRAMES {
        if !cured || frame == 0 {
            let clocks = [CU_DEVICE_ATTRIBUTE_CLOCK_RATE, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE];
            let [core, memory] = clocks.map(|clock| gpu.context.attribute(clock));
            slowest_khz = core?.min(memory?);
        }
        let busy_ns = if slowest_khz > 0 { 300_000 } else { 0 };
        // SAFETY: see `advance`.
        unsafe { gpu.advance(&busy_ns).launch(ONE_BLOCK) }?;
        gpu.stream.synchronize()?;
    }
    gpu.expect_counters(FRAMES)
}
