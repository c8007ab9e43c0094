//! The compiled code is in the driver's cache, and a variable tells the driver not to look.

use crate::gpu::{Result, set_variable};
use crate::large_module;

pub fn run(cured: bool) -> Result {
    set_variable("CUDA_CACHE_DISABLE", if cured { "0" } else { "1" });
    large_module::run("slow-setting", cured)
}
