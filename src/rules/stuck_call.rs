//! `stuck-call`: a thread has been inside one call for far too long.

use super::{Case, Finding, kernels};
use crate::trace::model::{State, Thread};
use crate::units::Nanos;
use cuwhy_format::api::Kind;
use serde_json::json;

/// For a call that has returned before: this long, and this many times its longest.
const LEAST_TIME: Nanos = Nanos::millis(2000);
const LEAST_RATIO: f64 = 20.0;
/// For one that never has.
const LONGEST_SANE: Nanos = Nanos::millis(30_000);

pub fn find(case: &mut Case) -> Option<()> {
    // Once one rank has failed, the others wait for it until they are killed.
    let failure = case.trace.runs.failure().filter(|run| run.member.is_some());
    let failure =
        failure.and_then(|run| run.end()).filter(|_| case.process.state != State::Running);
    let end = case.trace.end_of(case.process)?.min(failure.unwrap_or(Nanos(u64::MAX)));
    case.process.threads.values().for_each(|thread| _ = judge(case, thread, end));
    Some(())
}

fn judge(case: &mut Case, thread: &Thread, end: Nanos) -> Option<()> {
    let (process, (function, since)) = (case.process, thread.in_flight.as_ref()?);
    // A thread that gives the GPU no work may be there to listen.
    (function.kind != Kind::WaitRanks || thread.last_mark.submissions.0 > 0).then_some(())?;
    let longest =
        process.durations.iter().find(|(it, _)| it == function).and_then(|(_, it)| it.max);
    let elapsed = end - *since;
    (elapsed >= longest.map_or(LONGEST_SANE, |longest| longest.times(LEAST_RATIO).max(LEAST_TIME)))
        .then_some(())?;
    let (call, verb) =
        (&function.name, if process.state == State::Running { "has been" } else { "was" });
    let mut details =
        vec![longest.map_or("It has never returned".into(), |it| {
            format!("Its longest before that took {it}")
        })];
    let last = process.timeline.suspects.first().map(|it| kernels::name(&it.target));
    details.extend(
        last.as_ref().map(|name| format!("The last launch that no wait has covered is {name}")),
    );
    let is_waiting = function.kind.is_wait()
        || matches!(function.kind, Kind::Copy(_) | Kind::Free(_) | Kind::Launch(_));
    case.add(Finding {
        id: "stuck-call",
        summary: format!("Thread {} {verb} in {call} for {elapsed}", thread.id),
        details,
        evidence: json!({ "call": call, "thread": thread.id, "elapsed_ns": elapsed, "longest_ns": longest, "kernel": last }),
        at_stake: elapsed,
        stack: thread.in_flight_site.clone(),
        fix: if function.kind == Kind::WaitRanks {
            "Look for the rank that is not in this call: cuwhy top shows where each one is."
        } else if is_waiting {
            "Look for a kernel that never ends, or a collective that another rank has not joined. cuda-gdb -p PID shows where it is."
        } else {
            "Check nvidia-smi and the kernel's log (dmesg) for a GPU that has stopped answering."
        }
        .into(),
        subject: call.clone(),
        ..Finding::default()
    })
}
