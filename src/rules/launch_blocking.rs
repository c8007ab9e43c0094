//! `launch-blocking`: `CUDA_LAUNCH_BLOCKING` is on.

use super::{Case, Finding, Severity};
use crate::units::Nanos;
use cuwhy_format::api::Kind;
use cuwhy_format::ledger::Activity;
use serde_json::json;

/// What a launch takes when it does not wait.
const USUAL_LAUNCH: Nanos = Nanos(3300);

pub fn find(case: &mut Case) -> Option<()> {
    case.setting("CUDA_LAUNCH_BLOCKING").filter(|value| *value == "1")?;
    let launches = case.looped(|calls| matches!(calls.function.kind, Kind::Launch(_)));
    let count = Some(launches.all.count).filter(|count| count.0 > 0)?;
    let waiting = launches.all.time - USUAL_LAUNCH.times(count.0 as f64);
    // Beyond the kernels' own time, the gain is the host's work that they would overlap.
    let lead = case.lead()?;
    let overhead = waiting - case.process.kernel_time().map_or(Nanos::ZERO, |it| it.total);
    let overlapped = lead.looped(Activity::OwnCode) + USUAL_LAUNCH.times(count.0 as f64);
    let found = match case.claim(waiting.min(overhead + overlapped)) {
        Some(loss) => loss.finding("launch-blocking", "CUDA_LAUNCH_BLOCKING=1 cost"),
        None => Finding {
            id: "launch-blocking",
            severity: Severity::Note,
            summary: "CUDA_LAUNCH_BLOCKING=1 is set, though it costs this run little".into(),
            ..Finding::default()
        },
    };
    case.add(Finding {
        details: vec![format!(
            "Each of {} waited for its kernel, and took {}",
            count.of("launch", "launches"),
            launches.all.time.per(count)
        )],
        evidence: json!({ "launches": count, "launch_ns": launches.all.time }),
        stack: launches.site(),
        fix: case.cure(
            "Unset it, in the shell or where the program calls setenv. It is for debugging.",
            "Unset it, in the shell or in os.environ. It is for debugging.",
            "Unset it, in the shell or in os.environ. It is for debugging.",
        ),
        ..found
    })
}
