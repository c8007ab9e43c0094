//! Each thread indexes a table of its own. The cure does without the table.

use crate::gpu::{Gpu, KERNELS, Result};
use cudarc::nvrtc::Ptx;

pub fn run(cured: bool) -> Result {
    let (kernel, busy_us) = if cured { ("advance", 300) } else { ("advance_locally", 2000) };
    Gpu::with(Ptx::from_src(KERNELS), kernel)?.frames(100, busy_us)
}
