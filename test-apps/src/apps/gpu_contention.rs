//! A healthy frame loop. `cuwhy demo` gives it a neighbour, and the cure takes that away.

use crate::gpu::{Gpu, Result};
use std::io::Read;

pub fn run(_cured: bool) -> Result {
    Gpu::open()?.frames(400, 1000)
}

/// Keeps the GPU busy until stdin ends. It prints a line once NVML has had time to notice.
pub fn neighbour() -> Result {
    let gpu = Gpu::open()?;
    let listener = std::thread::spawn(|| std::io::stdin().read(&mut [0]));
    for frame in 0.. {
        gpu.frame(10_000)?;
        if frame == 40 {
            println!("busy");
        }
        if listener.is_finished() {
            break;
        }
    }
    Ok(())
}
