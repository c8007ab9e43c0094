//! Starts as a new container does, with nothing in the driver's cache. The cure keeps the cache.

use crate::gpu::Result;
use crate::large_module;

pub fn run(cured: bool) -> Result {
    large_module::run("ptx-jit", cured)
}
