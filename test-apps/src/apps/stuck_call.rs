//! After some good frames a kernel runs on and on, until a watchdog ends the program.

use crate::gpu::{Gpu, Result};
use std::time::Duration;

const FRAMES: u32 = 50;
const PATIENCE: Duration = Duration::from_millis(2300);

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    gpu.frames(FRAMES, 300)?;
    gpu.launch(if cured { 300 } else { 2_800_000 })?;
    std::thread::spawn(|| {
        std::thread::sleep(PATIENCE);
        // SAFETY: it ends the process at once.
        unsafe { libc::_exit(0) }
    });
    gpu.stream.synchronize()?;
    gpu.expect_counters(FRAMES + 1)
}
