//! One file for each app in the catalog.

mod alloc_churn;
mod console_stall;
mod debug_build;
mod device_fault;
mod device_leak;
mod failed_call;
mod gl_interop_stall;
mod gpu_contention;
mod gpu_throttled;
mod host_bound;
mod hot_query;
mod launch_blocking;
mod launch_bound;
mod low_occupancy;
mod no_gpu_work;
mod pageable_copy;
mod ptx_jit;
mod register_spill;
mod setup_in_loop;
mod slow_setting;
mod small_copies;
mod straggler;
mod stuck_call;
mod sync_heavy;
mod wddm_batching;

use crate::gpu::Result;

pub fn run(name: &str, cured: bool) -> Result {
    match name {
        "alloc-churn" => alloc_churn::run(cured),
        "console-stall" => console_stall::run(cured),
        "debug-build" => debug_build::run(cured),
        "device-fault" => device_fault::run(cured),
        "device-leak" => device_leak::run(cured),
        "failed-call" => failed_call::run(cured),
        "gl-interop-stall" => gl_interop_stall::run(cured),
        "gpu-contention" => gpu_contention::run(cured),
        "gpu-throttled" => gpu_throttled::run(cured),
        "host-bound" => host_bound::run(cured),
        "hot-query" => hot_query::run(cured),
        "launch-blocking" => launch_blocking::run(cured),
        "launch-bound" => launch_bound::run(cured),
        "low-occupancy" => low_occupancy::run(cured),
        "no-gpu-work" => no_gpu_work::run(cured),
        "pageable-copy" => pageable_copy::run(cured),
        "ptx-jit" => ptx_jit::run(cured),
        "register-spill" => register_spill::run(cured),
        "setup-in-loop" => setup_in_loop::run(cured),
        "slow-setting" => slow_setting::run(cured),
        "small-copies" => small_copies::run(cured),
        "straggler" => straggler::run(cured),
        "stuck-call" => stuck_call::run(cured),
        "sync-heavy" => sync_heavy::run(cured),
        "wddm-batching" => wddm_batching::run(cured),
        _ => Err("the catalog lists this app, but it has no code".into()),
    }
}

/// The other process that an app needs.
pub fn help(name: &str, cured: bool) -> Result {
    match name {
        "gpu-contention" => gpu_contention::neighbour(),
        "straggler" => straggler::rank(cured),
        "ptx-jit" | "slow-setting" => crate::large_module::load().map(drop),
        _ => Err("this app has no helper".into()),
    }
}
