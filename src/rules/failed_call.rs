//! `failed-call`: a call fails, so the work was not done and the timings flatter the program.

use super::failures::{self, Judged};
use super::{Case, Finding, Severity, occupancy};
use crate::names::demangle;
use crate::trace::model::Failure;
use crate::units::Count;
use cuwhy_format::api::Kind;
use cuwhy_format::api::status::{self, *};
use serde_json::json;
use std::collections::BTreeMap;

const MOST_THREADS_IN_A_BLOCK: u64 = 1024;

pub fn find(case: &mut Case) -> Option<()> {
    let mut groups: BTreeMap<String, (usize, Vec<Judged>)> = BTreeMap::new();
    for (order, judged) in failures::judge(case.process)
        .into_iter()
        .filter(|judged| !judged.benign && !judged.is_fault)
        .enumerate()
    {
        let Failure { function, status, kernel, shape, .. } = judged.failure;
        // With no GPU every call fails, for one reason.
        let subject = match failures::cuda_status(judged.failure).and_then(failures::missing_gpu) {
            Some(_) => status.to_string(),
            None => format!(
                "{status} {} {kernel:?} {:?}",
                function.name,
                shape.map(|shape| shape.block)
            ),
        };
        groups.entry(subject).or_insert((order, Vec::new())).1.push(judged);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, (order, _))| *order);
    groups.into_iter().try_for_each(|(subject, (_, group))| case.add(describe(subject, &group)))
}

fn describe(subject: String, group: &[Judged]) -> Finding {
    let first = group[0].failure;
    let call = &first.function.name;
    let count: Count = group.iter().map(|judged| judged.failure.count).sum();
    let status_name = status::name(first.function.layer, first.status);
    let status = status_name
        .map_or(format!("status {}", first.status), |name| format!("{name} ({})", first.status));
    let summary = if group.iter().all(|judged| judged.failure.function.name == *call) {
        format!("{call} failed {} with {status}", count.of("time", "times"))
    } else {
        format!("{count} calls failed with {status}, starting with {call}")
    };
    let kernel = first.kernel.as_deref().map(demangle::kernel);
    let mut details = Vec::new();
    details.extend(asked_for(first));
    details.extend(first.explanation.as_ref().map(|words| format!("The driver says: {words}")));
    details.push("The work was not done, so the timings flatter the program".into());
    Finding {
        id: "failed-call",
        severity: Severity::Error,
        summary,
        details,
        evidence: json!({
            "call": call,
            "status": first.status,
            "status_name": status_name,
            "count": count,
            "kernel": kernel,
            "shape": first.shape,
            "bytes": first.bytes,
            "explanation": first.explanation,
        }),
        stack: first.site.clone(),
        fix: fix(first),
        subject,
        ..Finding::default()
    }
}

fn asked_for(failure: &Failure) -> Option<String> {
    let kernel = failure.kernel.as_deref().map(demangle::function);
    let size = |[x, y, z]: [u32; 3]| format!("{x}x{y}x{z}");
    let shape = failure
        .shape
        .map(|shape| format!(" with {} blocks of {} threads", size(shape.grid), size(shape.block)));
    match (kernel, shape) {
        (None, None) => failure.bytes.map(|bytes| format!("It asked for {bytes}")),
        (kernel, shape) => Some(format!(
            "It launched {}{}",
            kernel.as_deref().unwrap_or("a kernel"),
            shape.unwrap_or_default()
        )),
    }
}

fn fix(failure: &Failure) -> String {
    let is_launch = matches!(failure.function.kind, Kind::Launch(_));
    let threads = failure.shape.map(|shape| occupancy::product(shape.block));
    let Some(status) = failures::cuda_status(failure) else {
        return "Look the status up in the library's header, and check the status of each call."
            .into();
    };
    let cure = failures::missing_gpu(status).unwrap_or(match status {
        _ if threads > Some(MOST_THREADS_IN_A_BLOCK) => "Use at most 1,024 threads in a block, and more blocks.",
        INVALID_VALUE | 9 if is_launch => "Correct the launch's grid, block or shared memory size.",
        OUT_OF_MEMORY => "Allocate less, or free memory first; nvidia-smi shows who else holds some.",
        NOT_INITIALIZED => "Call cuInit first. A child that was forked after CUDA started cannot use CUDA: spawn it instead.",
        101 => "Choose a device that exists: they are numbered from 0, after CUDA_VISIBLE_DEVICES.",
        INVALID_CONTEXT => "Make a context current on this thread first.",
        98 | 209 => "Build the kernels for this GPU (nvcc -arch=native).",
        222 => "Build the kernels for this GPU (nvcc -arch=native), or update the driver.",
        701 => "Use fewer threads in a block, or fewer registers (__launch_bounds__).",
        _ => "Correct the call's arguments.",
    });
    let check = if is_launch {
        "Check the status after each launch."
    } else {
        "Check the status of each call."
    };
    format!("{cure} {check}")
}
