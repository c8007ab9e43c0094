//! A healthy frame loop, on a simulated GPU that has halved its clock to keep cool.

use crate::gpu::{Gpu, Result};

pub fn run(_cured: bool) -> Result {
    Gpu::open()?.frames(200, 1000)
}
