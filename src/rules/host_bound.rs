//! `host-bound`: the GPU idles while the program is in its own code.

use super::{Case, Finding, Severity};
use crate::trace::machine::overlap;
use crate::trace::model::Thread;
use crate::units::{Nanos, percent};
use cuwhy_format::ledger::Activity::OwnCode;
use serde_json::json;

/// A thread that sleeps this long, while nothing of the program's computes, may have nothing to do.
const PACED_GAP: Nanos = Nanos::millis(12);
const BUSY_SHARE: f64 = 0.25;
/// With one gap this many times the mean, the mean describes none of them.
const UNEVEN: f64 = 10.0;

/// Whether another thread or a helper process was, so that the wait is for the program's own input.
fn is_anyone_computing(case: &Case, thread: &Thread) -> bool {
    let span = case.process.active_span();
    let helpers =
        case.trace.run_of(case.process).into_iter().flat_map(|run| &run.busy_helpers_unix_ns);
    let busy: Nanos = helpers.map(|it| overlap(it, &span)).sum();
    busy.share_of(span.end - span.start).max(thread.other_threads_load) >= BUSY_SHARE
}

pub fn find(case: &mut Case) -> Option<()> {
    let thread = case.lead()?;
    // Threads that take turns, such as a forward and a backward pass, each wait for the other.
    let others = case.process.feeding_threads().filter(|(_, other)| !std::ptr::eq(*other, thread));
    let fed_by_others: Nanos = others
        .map(|(_, other)| {
            other.spent.total() - other.spent[OwnCode].times(1.0 - other.pace.dispatch_share)
        })
        .sum();
    let (between, fed_by_others) = match &thread.pace.work {
        Some(costliest) if fed_by_others > costliest.time.times(0.5) => {
            (thread.pace.lesser_work.as_ref(), fed_by_others - costliest.time)
        }
        work => (work.as_ref(), fed_by_others),
    };
    let work =
        thread.looped(OwnCode).times(between.map_or(0.0, |it| it.share) + thread.pace.unseen_share);
    let loss = case.claim(work.times(thread.exposure(OwnCode)) - fed_by_others)?;
    let throttled = case
        .process
        .throttled
        .filter(|it| *it >= loss.time.times(0.3) && thread.blocked_share > Some(0.2));
    let (state, doing, fix) = match (throttled, thread.blocked_share) {
        (Some(throttled), _) => (
            "throttled",
            format!("its cgroup's CPU quota held the process back for {throttled}"),
            "Raise the container's CPU limit, or run fewer threads (OMP_NUM_THREADS, num_workers).".into(),
        ),
        (_, Some(blocked)) if blocked >= 0.5 => (
            "blocked",
            format!("the thread was blocked for {} of it, on input, a lock, a sleep or a busy CPU", percent(blocked)),
            case.cure(
                "Fetch the next input on another thread while the GPU works on this one.",
                "Give the DataLoader more workers (num_workers, persistent_workers=True), or read from a faster disk.",
                "Fetch the next input on another thread or process while the GPU works on this one.",
            ),
        ),
        (_, known) => (
            if known.is_some() { "computing" } else { "unknown" },
            known.map_or("its CPU time was not observed".into(), |blocked| format!("the thread was computing for {} of it", percent(1.0 - blocked))),
            case.cure(
                "Launch the next work before this code so that the two overlap, or move the code to the GPU or another thread.",
                "Move this work into DataLoader workers or onto the GPU. If it is the model's own Python, use torch.compile.",
                "Move this work onto the GPU or another process, or queue the next GPU work before it.",
            ),
        ),
    };
    let place =
        between.map_or("It is in the part of the run that the timeline has dropped".into(), |it| {
            let (mean, count) = (it.time.per(it.count), it.count);
            let size = match it.longest > mean.times(UNEVEN) {
                true => format!("uneven length, up to {},", it.longest),
                false => mean.to_string(),
            };
            format!("{count} gaps of {size} between {} and {}", it.from.call, it.to.call)
        });
    let mut details = vec![place, format!("In its own code, {doing}")];
    let is_paced = state == "blocked"
        && between.is_some_and(|it| it.time.per(it.count) >= PACED_GAP)
        && !is_anyone_computing(case, thread);
    details.extend(is_paced.then(|| "Nothing of the program's was computing. If it waits for requests or its next frame, that is healthy".into()));
    case.add(Finding {
        severity: if is_paced { Severity::Note } else { loss.severity },
        details,
        evidence: json!({
            "after": between.map(|it| &it.from.call),
            "before": between.map(|it| &it.to.call),
            "gaps": between.map(|it| it.count),
            "state": state,
            "blocked_share": thread.blocked_share,
            "throttled_ns": case.process.throttled,
        }),
        since: between.and_then(|it| it.from.site.clone()),
        stack: between.and_then(|it| it.to.site.clone()),
        fix,
        ..loss.finding("host-bound", "The GPU waited for the program's own code for")
    })
}
