//! `no-gpu-work`: no CUDA call, or no launch, was seen.

use super::{Finding, Severity};
use crate::trace::model::{Calls, Trace};
use crate::units::Count;
use cuwhy_format::api::Kind;
use serde_json::json;

pub fn find(trace: &Trace) -> Option<Finding> {
    let count = |wanted: fn(&Calls) -> bool| -> Count {
        let calls = trace.processes.iter().flat_map(|process| &process.calls);
        calls.filter(|calls| wanted(calls)).map(|calls| calls.count).sum()
    };
    // A launch that failed is `failed-call`'s to report, and a trace that cannot be read proves nothing.
    if count(|calls| matches!(calls.function.kind, Kind::Launch(_))).0 > 0
        || !trace.unreadable.is_empty()
    {
        return None;
    }
    // A part of a run may hold no launch and be none the worse for it.
    trace.processes.iter().all(|process| !process.is_part).then_some(())?;
    let threads = trace.processes.iter().flat_map(|process| process.threads.values());
    let unfinished = threads.filter(|thread| thread.in_flight.is_some()).count();
    let calls = count(|calls| !calls.nested && !calls.function.layer.is_foreign())
        + Count(unfinished as u64);
    let copies =
        count(|calls| !calls.nested && matches!(calls.function.kind, Kind::Copy(_) | Kind::Fill));
    let unobserved = trace.runs.all.iter().flat_map(|run| &run.unobserved);
    let mut details: Vec<_> =
        unobserved.map(|it| format!("{} could not be observed: {}", it.program, it.why)).collect();
    let fix = if details.is_empty() && trace.runs.failure().is_some() {
        "The program failed first, so start from its own message."
    } else if details.is_empty() {
        "If it should use the GPU, look for a silent fall back to the CPU: a CPU-only build, a device option, or CUDA_VISIBLE_DEVICES."
    } else {
        "cuwhy needs a dynamically linked glibc program that keeps CUWHY_DIR, can write there, and only adds to LD_PRELOAD."
    };
    let hidden =
        trace.processes.iter().find_map(|process| process.settings.get("CUDA_VISIBLE_DEVICES"));
    details.extend(hidden.map(|devices| format!("CUDA_VISIBLE_DEVICES is \"{devices}\"")));
    let summary = match (calls.0, copies.0) {
        (0, _) => "No CUDA call was seen".into(),
        (_, 0) => format!("No kernel was launched, in {}", calls.of("CUDA call", "CUDA calls")),
        _ => format!("No kernel was launched; the GPU only made {}", copies.of("copy", "copies")),
    };
    Some(Finding {
        id: "no-gpu-work",
        severity: Severity::Warning,
        summary,
        details,
        evidence: json!({ "calls": calls, "copies": copies, "launches": 0 }),
        fix: fix.into(),
        processes: (0..trace.processes.len()).collect(),
        ..Finding::default()
    })
}
