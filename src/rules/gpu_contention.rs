//! `gpu-contention`: another process is using the GPU.

use super::{Case, Finding};
use crate::trace::machine::{Gpu, Neighbour, Period, overlap};
use crate::units::{Nanos, percent};
use cuwhy_format::ledger::Activity;
use serde_json::json;
use std::ops::Range;

/// NVML's figures describe the moments before they are read.
const LAG: Nanos = Nanos::millis(200);
const LEAST_DEMAND: f64 = 0.1;

/// How much of the time the neighbour would have the GPU to itself, from 0 to 1.
///
/// NVML credits each of its samples to one process, so two that take turns each get half of them,
/// and in a short run may get none. What it used just before the program began tells then.
fn demand(gpu: &Gpu, neighbour: &Neighbour, active: &Range<Nanos>, born: Nanos) -> Option<f64> {
    let share = |period: &Period| period.share(neighbour.pid);
    let shared = active.start.max(neighbour.seen.start)..(active.end + LAG).min(neighbour.seen.end);
    let during = gpu.mean(&shared, share).map(|share| (2.0 * share).min(1.0));
    let start = born.max(neighbour.seen.start)..active.start;
    let before = gpu.mean(&start, share).or_else(|| gpu.mean(&start, |it| it.busy));
    let is_short = shared.end - shared.start < LAG.times(10.0) || during.is_none();
    during.into_iter().chain(before.filter(|_| is_short)).reduce(f64::max)
}

pub fn find(case: &mut Case) -> Option<()> {
    let (process, active) = (case.process, case.process.active_span());
    let gpu = case.trace.gpu(process.main_device()?)?;
    let neighbours = case.trace.neighbours(process.main_device()?)?;
    let present = |it: &Neighbour| {
        overlap(&(it.seen.start..it.seen.end + LAG), &active).share_of(active.end - active.start)
    };
    let weigh = |it| {
        Some((
            it,
            demand(gpu, it, &active, process.born).filter(|it| *it >= LEAST_DEMAND)? * present(it),
        ))
    };
    let busy: Vec<_> = neighbours.iter().filter_map(weigh).collect();
    let (worst, demand) = busy.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    // The GPU is shared out in equal slices of time among those that want it.
    let all: f64 = busy.iter().map(|(_, demand)| demand).sum();
    let taken = all / (1.0 + all.max(1.0));
    let thread = case.lead()?;
    let held = |it| thread.looped(it).times(1.0 - thread.exposure(it));
    let wanted =
        thread.looped(Activity::Wait) + thread.looped(Activity::Copy) + held(Activity::Launch);
    // A short kernel waits for its slice far longer than it runs.
    let queued = wanted - process.gpu_time().map_or(wanted, |it| it.total);
    let lost = wanted.times(taken).max(queued.times(demand.min(1.0)));
    let loss = case.weigh(lost)?;
    case.claim(lost);
    let who = worst
        .name
        .as_ref()
        .map_or(format!("Process {}", worst.pid), |name| format!("{name} (pid {})", worst.pid));
    let kind = if worst.is_graphics { "graphics" } else { "compute" };
    let [from, to] = [worst.seen.start, worst.seen.end]
        .map(|it| it.clamp(process.born, process.end.max(process.born)) - process.born);
    let when =
        if present(worst) > 0.9 { "throughout".into() } else { format!("from {from} to {to}") };
    let mut details = vec![format!(
        "This {kind} process was on the GPU {when}, and wanted it about {} of the time",
        percent(demand / present(worst))
    )];
    details.extend(
        (busy.len() > 1).then(|| format!("{} processes were competing for it", busy.len())),
    );
    case.add(Finding {
        details,
        evidence: json!({ "pid": worst.pid, "name": worst.name, "kind": kind, "from_ns": from, "to_ns": to, "neighbours": busy.len() }),
        fix: if worst.is_graphics {
            "Close it or stop its animation, or compute on a GPU that drives no display."
        } else {
            "Stop it, or choose another GPU with CUDA_VISIBLE_DEVICES."
        }
        .into(),
        subject: gpu.uuid.clone(),
        ..loss.finding("gpu-contention", &format!("{who} shared the GPU, which cost about"))
    })
}
