//! `register-spill`: a costly kernel lives in local memory.

use super::{Case, Finding, Severity, kernels};
use crate::units::Bytes;
use serde_json::json;

/// The slow paths of `sin` and `printf` keep some tens of bytes there, and hardly touch them.
const LEAST_LOCAL_BYTES: u32 = 128;
const COSTLY_SHARE: f64 = 0.1;

pub fn find(case: &mut Case) -> Option<()> {
    (!case.has(&["debug-build"])).then_some(())?;
    let slow = kernels::select(case, |it| {
        it.build.as_ref().is_some_and(|it| it.local_bytes >= Some(LEAST_LOCAL_BYTES))
    })?;
    let weight =
        case.weigh(slow.time).filter(|_| slow.time.share_of(case.working) >= COSTLY_SHARE)?;
    let build = slow.costliest.build.as_ref()?;
    let (local, registers, name) =
        (build.local_bytes?, build.registers?, kernels::name(&slow.costliest.target));
    case.add(Finding {
        severity: if slow.are_a_librarys() { Severity::Note } else { Severity::Warning },
        details: vec![format!("Each thread of {name} has {registers} registers, and keeps {} in local memory, which is as slow as global memory", Bytes(local.into()))],
        evidence: json!({ "kernel": name, "registers": registers, "local_bytes": local, "gpu_ns": slow.time }),
        lost: None,
        at_stake: slow.time.times(0.5),
        stack: slow.costliest.site.clone(),
        fix: "Raise or remove -maxrregcount and __launch_bounds__, and index local arrays only by constants. nvcc -Xptxas -v shows the spills.".into(),
        ..weight.finding("register-spill", &format!("{}, living in local memory, ran for", slow.describe()))
    })
}
