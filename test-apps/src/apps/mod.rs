//! One file for each app in the catalog.

mod console_stall;
mod failed_call;
mod hot_query;
mod no_gpu_work;

pub fn run(name: &str, cured: bool) -> crate::gpu::Result {
    match name {
        "console-stall" => console_stall::run(cured),
        "failed-call" => failed_call::run(cured),
        "hot-query" => hot_query::run(cured),
        "no-gpu-work" => no_gpu_work::run(cured),
        _ => Err("the catalog lists this app, but it has no code".into()),
    }
}
