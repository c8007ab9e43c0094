//! `device-fault`: a kernel faults and poisons the context.

use super::{Case, Finding, Severity, failures, kernels};
use cuwhy_format::api::status;
use serde_json::json;

const MOST_NAMED: usize = 5;

pub fn find(case: &mut Case) -> Option<()> {
    let fault = failures::judge(case.process).into_iter().find(|judged| judged.is_fault)?.failure;
    let (call, name) = (&fault.function.name, status::name(fault.function.layer, fault.status));
    let suspects = &case.process.timeline.suspects;
    let mut names: Vec<String> = Vec::new();
    for name in suspects.iter().map(|it| kernels::name(&it.target)) {
        names.extend(Some(name).filter(|name| !names.contains(name)));
    }
    let who = match names.as_slice() {
        [only] => format!("The kernel {only}"),
        _ => "A kernel".into(),
    };
    let mut details = Vec::new();
    if names.len() > 1 {
        let more = if names.len() > MOST_NAMED { ", or one before" } else { "" };
        details.push(format!(
            "Launched since the last good wait, latest first: {}{more}",
            names[..names.len().min(MOST_NAMED)].join(", ")
        ));
    }
    details.push(format!(
        "{call} was the first to report it. Every later call fails too, and does no work"
    ));
    details.extend(fault.explanation.as_ref().map(|words| format!("The driver says: {words}")));
    let launches: Vec<_> = suspects
        .iter()
        .map(|it| json!({ "kernel": kernels::name(&it.target), "shape": it.shape }))
        .collect();
    case.add(Finding {
        id: "device-fault",
        severity: Severity::Error,
        summary: format!("{who} faulted with {} ({})", name.unwrap_or("an unknown status"), fault.status),
        details,
        evidence: json!({ "call": call, "status": fault.status, "status_name": name, "launches": launches }),
        stack: suspects.first().and_then(|it| it.site.clone()).or(fault.site.clone()),
        fix: match fault.status {
            702 => "The display's watchdog ended it. Split the kernel into shorter ones, or use a GPU with no display.".into(),
            214 | 226 => "This may be the hardware's fault, or a bad access to another GPU. Check nvidia-smi -q and the kernel's log (dmesg).".into(),
            810 | 911 => "The MPS server or another device ended the work. Check its log, and start the program again.".into(),
            _ => case.cure(
            "Run under compute-sanitizer, built with -lineinfo, to find the faulting line.",
            "Run once with CUDA_LAUNCH_BLOCKING=1 to get the failing line. An index or a label out of range is the usual cause.",
            "Run under compute-sanitizer to find the faulting access.",
        )},
        subject: fault.status.to_string(),
        ..Finding::default()
    })
}
