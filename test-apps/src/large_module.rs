//! A module that takes the driver a while to compile, and a cache of its own for it.

use crate::gpu::{Gpu, KERNELS, Result, set_variable};
use cudarc::nvrtc::Ptx;

const INSTRUCTIONS: u32 = 12_000;

pub fn load() -> Result<Gpu> {
    let step = |index| format!("mad.lo.u32 %value, %value, %value, {index};\n");
    let body: String = (0..INSTRUCTIONS).map(step).collect();
    let long_kernel = format!(
        ".visible .entry scramble(.param .u64 place) {{ .reg .u32 %value; .reg .u64 %place;
ld.param.u64 %place, [place]; ld.u32 %value, [%place]; {body} st.u32 [%place], %value; ret; }}"
    );
    Gpu::with(Ptx::from_src(format!("{KERNELS}{long_kernel}")))
}

/// With `is_cached`, an earlier run that is no part of the trace has filled the cache.
pub fn run(app: &str, is_cached: bool) -> Result {
    let cache = tempfile::tempdir()?;
    set_variable("CUDA_CACHE_PATH", cache.path());
    if is_cached {
        let status = crate::helper(app, true)?.env("CUWHY_DIR", cache.path()).status()?;
        status.success().then_some(()).ok_or("the earlier run failed")?;
    }
    load()?.frames(100, 300)
}
