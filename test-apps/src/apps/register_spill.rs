//! Each thread indexes a table of its own. The cure does without the table.

use crate::gpu::{Gpu, KERNELS, Result};
use cudarc::nvrtc::Ptx;

pub fn run(cured: bool) -> Result {
    let with_table = KERNELS.replace("advance(", "plain(").replace("advance_locally(", "advance(");
    let (source, busy_us) = if cured { (KERNELS, 300) } else { (&*with_table, 2000) };
    Gpu::with(Ptx::from_src(source))?.frames(100, busy_us)
}
