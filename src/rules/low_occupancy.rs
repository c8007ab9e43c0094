//! `low-occupancy`: a costly kernel cannot fill the GPU.

use super::occupancy::{self, Limit, product};
use super::{Case, Finding, Severity, kernels};
use crate::sites;
use crate::trace::model::Launches;
use crate::units::{Bytes, Count, Nanos, percent};
use serde_json::json;

/// Tuned kernels often do best at a quarter, so only far less is a fault.
const MOST_FILLED: f64 = 0.13;
/// A shorter kernel has too little work to spread.
const SHORTEST_KERNEL: Nanos = Nanos::micros(100);
const COSTLY_SHARE: f64 = 0.25;

pub fn find(case: &mut Case) -> Option<()> {
    (!case.has(&["debug-build", "register-spill", "gpu-contention"])).then_some(())?;
    let process = case.process;
    let is_sparse = |it: &Launches| {
        let each = it
            .gpu
            .map(|gpu| gpu.total.per(it.count))
            .or(it.in_graphs.map(|gpu| gpu.total.per(it.replayed)));
        each >= Some(SHORTEST_KERNEL)
            && occupancy::of(it, process).is_some_and(|it| it.filled <= MOST_FILLED)
            // Libraries trade occupancy for registers and shared memory on purpose.
            && it.site.as_ref().is_some_and(|site| !sites::is_from_library(site))
    };
    let slow = kernels::select(case, is_sparse)?;
    let weight =
        case.weigh(slow.time).filter(|_| slow.time.share_of(case.working) >= COSTLY_SHARE)?;
    let (found, shape, build) = (
        occupancy::of(slow.costliest, process)?,
        slow.costliest.shape?,
        slow.costliest.build.as_ref()?,
    );
    let (blocks, threads) = (Count(product(shape.grid)), Count(product(shape.block)));
    let threads = threads.of("thread", "threads");
    let shared = Bytes(u64::from(build.shared_bytes?) + u64::from(shape.dynamic_shared_bytes));
    let (why, fix) = match found.limit? {
        Limit::Grid => (
            format!(
                "The grid limits it: {} of {threads}, for {} multiprocessors",
                blocks.of("block", "blocks"),
                found.multiprocessors
            ),
            "Launch more blocks, with less work in each, or batch several launches into one.",
        ),
        Limit::Registers => (
            format!("Registers limit it: {} for each thread", build.registers?),
            "Use fewer registers (__launch_bounds__), or split the kernel.",
        ),
        Limit::SharedMemory => (
            format!("Shared memory limits it: {shared} for each block of {threads}"),
            "Use less shared memory for each block, or more threads in it.",
        ),
        Limit::BlockSize => {
            (format!("The block size limits it: {threads}"), "Use 128 to 256 threads in a block.")
        }
    };
    // Kernels that share the GPU from several streams fill it together.
    let overlaps = process.kernel_time()?.total > case.working.times(1.5);
    case.add(Finding {
        severity: if overlaps { Severity::Note } else { Severity::Warning },
        details: vec![why],
        evidence: json!({
            "kernel": kernels::name(&slow.costliest.target),
            "occupancy": found.theoretical,
            "filled": found.filled,
            "limit": found.limit,
            "gpu_ns": slow.time,
        }),
        lost: None,
        stack: slow.costliest.site.clone(),
        fix: fix.into(),
        ..weight.finding(
            "low-occupancy",
            &format!("{}, filling {} of the GPU, ran for", slow.describe(), percent(found.filled)),
        )
    })
}
