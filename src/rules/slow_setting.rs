//! `slow-setting`: a setting that costs speed is on.

use super::case::{Loss, weigh};
use super::{Case, Finding, Severity, alloc_churn, ptx_jit};
use crate::units::Nanos;
use serde_json::json;

/// Starting the driver and a context takes up to this long with lazy loading.
const USUAL_STARTUP: Nanos = Nanos::millis(1500);

#[derive(Clone, Copy)]
enum Cost {
    Compiling,
    Startup,
    Allocating,
    /// One run cannot show it.
    Unknown,
}

/// The name, the value that turns it on (any, if empty), its cost and its effect.
const SETTINGS: &[(&str, &str, Cost, &str)] = &[
    (
        "CUDA_FORCE_PTX_JIT",
        "1",
        Cost::Compiling,
        "makes the driver ignore machine code and compile PTX",
    ),
    (
        "CUDA_FORCE_JIT",
        "1",
        Cost::Compiling,
        "makes the driver ignore machine code and compile PTX",
    ),
    ("CUDA_CACHE_DISABLE", "1", Cost::Compiling, "makes the driver compile PTX again in every run"),
    ("CUDA_CACHE_MAXSIZE", "0", Cost::Compiling, "makes the driver compile PTX again in every run"),
    ("CUDA_MODULE_LOADING", "EAGER", Cost::Startup, "loads every kernel of every library at start"),
    (
        "PYTORCH_NO_CUDA_MEMORY_CACHING",
        "1",
        Cost::Allocating,
        "makes every tensor a cudaMalloc and a cudaFree",
    ),
    (
        "CUDA_INJECTION64_PATH",
        "",
        Cost::Unknown,
        "loads a profiler or a sanitizer, which slows every call",
    ),
    (
        "CUDA_ENABLE_COREDUMP_ON_EXCEPTION",
        "1",
        Cost::Unknown,
        "keeps part of the debugger attached",
    ),
    (
        "CUDA_DEVICE_WAITS_ON_EXCEPTION",
        "1",
        Cost::Unknown,
        "makes a fault hang until a debugger attaches",
    ),
];

fn loss(case: &mut Case, cost: Cost) -> Option<Loss> {
    let process = case.process;
    match cost {
        Cost::Compiling => {
            let (_, loss) = ptx_jit::compiling(case)?;
            case.findings.iter().all(|it| it.lost != Some(loss.time)).then_some(loss)
        }
        Cost::Startup => {
            weigh(process.startup_calls() - USUAL_STARTUP, process.end - process.born, "the run")
        }
        Cost::Allocating => case.claim(alloc_churn::churn(case)?.exposed),
        Cost::Unknown => None,
    }
}

pub fn find(case: &mut Case) -> Option<()> {
    for (name, on, cost, effect) in SETTINGS {
        let is_on =
            |value: &&str| !value.is_empty() && (on.is_empty() || value.eq_ignore_ascii_case(on));
        let Some(value) = case.setting(name).filter(is_on) else { continue };
        let found = match loss(case, *cost) {
            Some(loss) => loss.finding("slow-setting", &format!("{name}={value} cost")),
            None => Finding {
                id: "slow-setting",
                severity: Severity::Note,
                summary: format!("{name}={value} is set"),
                ..Finding::default()
            },
        };
        case.add(Finding {
            details: vec![format!("It {effect}")],
            evidence: json!({ "setting": name, "value": value }),
            fix: format!("Unset {name}."),
            subject: (*name).into(),
            ..found
        });
    }
    Some(())
}
