//! One block does all the work. The cure shares it among enough blocks for the whole GPU.

use crate::gpu::{Gpu, Result};

const WORK_US: u32 = 4000;

pub fn run(cured: bool) -> Result {
    let mut gpu = Gpu::open()?;
    if !cured {
        gpu.shape.grid_dim.0 = 1;
    }
    gpu.frames(50, (WORK_US / gpu.shape.grid_dim.0).max(300))
}
