//! `wddm-batching`: under Windows' display driver model, launches sit unsubmitted until the next wait.

use super::{Case, Finding, Severity};
use cuwhy_format::ledger::Activity::{OwnCode, Wait};
use serde_json::json;

pub fn find(case: &mut Case) -> Option<()> {
    case.process.main_device().filter(|device| device.is_wddm)?;
    let (thread, on_gpu) = (case.lead()?, case.process.gpu_time()?.total);
    // The host worked between launching and waiting, and yet waited as long as the kernels took.
    let after_launches = thread.looped(OwnCode).times(1.0 - thread.exposure(OwnCode));
    let unused = after_launches.min(on_gpu) - (on_gpu - thread.looped(Wait));
    let loss = case.claim(unused).filter(|_| thread.looped(Wait) >= on_gpu.times(0.8))?;
    case.add(Finding {
        severity: Severity::Note,
        details: vec![format!("The host worked for {after_launches} after its launches, and still waited for nearly all of the kernels' {on_gpu}")],
        evidence: json!({ "gpu_ns": on_gpu, "wait_ns": thread.looped(Wait), "host_ns": after_launches }),
        stack: case.looped(|it| it.function.kind.is_wait()).site(),
        fix: "Call cudaStreamQuery after the launches to submit them, turn on hardware-accelerated GPU scheduling, or use the TCC driver.".into(),
        ..loss.finding("wddm-batching", "Launches seem to have sat unsubmitted under WDDM for")
    })
}
