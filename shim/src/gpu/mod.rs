//! Measures time on the GPU: by events around a sample of the work, or through CUPTI.

pub mod bracket;
pub mod cupti;
pub mod pool;

use crate::{cold, driver, live, os, settings};
use cuwhy_format::definition::Area;
use cuwhy_format::settings::GpuTiming;

fn note(why: &str) -> Option<()> {
    cold::with(|shared| {
        shared.note_gap(Area::GpuTime, why.into());
        Some(())
    })
}

/// Called once the driver has started, and outside the thread's own recording.
pub fn start() -> Option<()> {
    let (live, timing) = (live::get()?, settings::get()?.gpu);
    match timing {
        Ok(GpuTiming::Off) => return note("--gpu is off"),
        Ok(GpuTiming::Exact) => drop(cupti::start().map_err(note)),
        Ok(GpuTiming::Sampled) => {}
        Err(_) => drop(note("CUWHY_GPU was ignored: expected sampled, exact or off")),
    }
    os::process::at_exit(stop);
    if !bracket::NEEDED.iter().all(|name| driver::has(name)) {
        return note("the driver lacks the functions that time events");
    }
    live.gpu.launches_block.set(os::process::variable_is(c"CUDA_LAUNCH_BLOCKING", c"1").into());
    live.gpu.is_sampling.set(1);
    Some(())
}

/// From here on the driver may have shut down.
extern "C" fn stop() {
    if let Some(live) = live::get() {
        live.gpu.is_sampling.set(0);
        cupti::flush(live);
    }
}
