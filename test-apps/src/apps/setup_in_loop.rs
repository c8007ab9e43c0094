//! Instantiates the same graph for every frame. The cure keeps the executable.

use crate::gpu::{Gpu, Result};

const FRAMES: u32 = 200;
const NODES: u32 = 200;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    let graph = gpu.capture(NODES, 1)?;
    let frames_each = if cured { FRAMES } else { 1 };
    (0..FRAMES / frames_each).try_for_each(|_| gpu.replay(graph, frames_each))?;
    gpu.expect_counters(FRAMES * NODES)
}
