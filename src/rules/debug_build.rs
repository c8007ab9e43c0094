//! `debug-build`: kernels built with `-G` take the time.

use super::{Case, Finding, kernels};
use serde_json::json;

pub fn find(case: &mut Case) -> Option<()> {
    let slow = kernels::select(case, |it| {
        it.build.as_ref().and_then(|it| it.code.as_ref()).is_some_and(|it| it.is_debug)
    })?;
    let weight = case.weigh(slow.time)?;
    case.add(Finding {
        details: vec![format!("{} had optimisation turned off, which often makes a kernel tens of times slower", slow.describe())],
        evidence: json!({ "kernel": kernels::name(&slow.costliest.target), "kernels": slow.names, "gpu_ns": slow.time }),
        lost: None,
        at_stake: slow.time,
        stack: slow.costliest.site.clone(),
        fix: "Build without -G (in CMake, as Release). -lineinfo keeps source lines and costs nothing.".into(),
        ..weight.finding("debug-build", "Kernels built with -G ran for")
    })
}
