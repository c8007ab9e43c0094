//! A rule reads the model and returns findings. To add one, write its file, list it here, and give
//! it a section in `docs/findings.md`.

mod alloc_churn;
mod case;
mod console_stall;
mod debug_build;
mod device_fault;
mod device_leak;
mod effort;
mod failed_call;
pub mod failures;
mod gl_interop_stall;
mod gpu_contention;
mod gpu_throttled;
mod host_bound;
mod hot_query;
pub mod kernels;
mod launch_blocking;
mod launch_bound;
mod low_occupancy;
pub mod manual;
mod no_gpu_work;
pub mod occupancy;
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

use crate::trace::model::{Stack, Trace};
use crate::units::Nanos;
use case::Case;
use serde::Serialize;
use serde_json::Value;
use std::cmp::Reverse;

/// For each process, root causes first: the time that one claims is not there for the next.
const PROCESS_RULES: &[fn(&mut Case) -> Option<()>] = &[
    device_fault::find,
    failed_call::find,
    stuck_call::find,
    gpu_contention::find,
    gpu_throttled::find,
    launch_blocking::find,
    slow_setting::find,
    ptx_jit::find,
    debug_build::find,
    register_spill::find,
    console_stall::find,
    hot_query::find,
    setup_in_loop::find,
    alloc_churn::find,
    gl_interop_stall::find,
    pageable_copy::find,
    small_copies::find,
    host_bound::find,
    sync_heavy::find,
    launch_bound::find,
    wddm_batching::find,
    low_occupancy::find,
    device_leak::find,
];
const TRACE_RULES: &[fn(&Trace) -> Option<Finding>] = &[no_gpu_work::find, straggler::find];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    #[default]
    Warning,
    Note,
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub id: &'static str,
    pub severity: Severity,
    /// What happened and what it cost, in one line.
    pub summary: String,
    /// What was seen, for people, a line each.
    pub details: Vec<String>,
    /// The same, for programs.
    pub evidence: Value,
    pub lost: Option<Nanos>,
    /// Where one run cannot show the loss, the time that it is likely to be. It orders the findings.
    pub at_stake: Nanos,
    pub stack: Option<Stack>,
    /// For time between two calls, the first of them.
    pub since: Option<Stack>,
    pub fix: String,
    /// Findings with the same id and subject are one finding that several processes share.
    pub subject: String,
    /// Their places in the trace. Pids repeat from host to host.
    pub processes: Vec<usize>,
}

/// Those of the whole trace, and then each process's own.
pub fn each(trace: &Trace) -> Vec<Finding> {
    let mut all: Vec<_> = TRACE_RULES.iter().filter_map(|rule| rule(trace)).collect();
    for (index, process) in trace.processes.iter().enumerate() {
        let mut case = Case::new(trace, process);
        PROCESS_RULES.iter().for_each(|rule| _ = rule(&mut case));
        all.extend(case.findings.into_iter().map(|it| Finding { processes: vec![index], ..it }));
    }
    all
}

/// Errors first, in the order of their happening, and then by the time at stake.
pub fn apply(trace: &Trace) -> Vec<Finding> {
    let mut all = each(trace);
    all.sort_by_key(|it| (it.severity, Reverse(it.lost.unwrap_or_default().max(it.at_stake))));
    let mut merged: Vec<Finding> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for finding in all {
        let position =
            *positions.entry((finding.id, finding.subject.clone())).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(worst) => worst.processes.extend(finding.processes),
            None => merged.push(finding),
        }
    }
    for finding in &mut merged {
        finding.processes.sort_unstable();
        finding.processes.dedup();
    }
    merged
}
