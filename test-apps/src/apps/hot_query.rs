//! A frame loop that sizes its work by the device's clocks, which the driver reads from the
//! hardware each time. The cure asks once.

use crate::gpu::{Gpu, Result};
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
        gpu.frame(if slowest_khz > 0 { 300 } else { 0 })?;
    }
    gpu.expect_counters(FRAMES)
}
