//! One frame hands its kernel a null pointer. The error turns up in a later, innocent call.

use crate::gpu::{COUNT, Gpu, Result};
use cudarc::driver::PushKernelArg;

const FRAMES: u32 = 20;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    gpu.frames(FRAMES, 300)?;
    let mut launch = gpu.stream.launch_builder(&gpu.advance);
    if cured {
        launch.arg(&gpu.counters)
    } else {
        launch.arg(&0u64)
    };
    // SAFETY: a fault on the GPU only poisons the context.
    unsafe { launch.arg(&COUNT).arg(&1000u32).launch(gpu.shape) }?;
    let result =
        gpu.stream.synchronize().map_err(Into::into).and_then(|()| gpu.expect_counters(FRAMES + 1));
    if cured {
        return result;
    }
    // cudarc would panic on finding the context dead.
    std::mem::forget(gpu);
    result.err().map(drop).ok_or("the kernel should have faulted".into())
}
