//! `ptx-jit`: there is no machine code for this GPU, so the driver compiles at start.

use super::case::{Loss, weigh};
use super::kernels::{self, Kernels};
use super::{Case, Finding};
use crate::units::Nanos;
use serde_json::json;

/// Loading code that is cached, or was never PTX, can take tens of milliseconds.
const LEAST_COMPILING: Nanos = Nanos::millis(150);

/// Compiling comes before working time, so it is weighed against the whole process.
pub fn compiling<'a>(case: &Case<'a>) -> Option<(Kernels<'a>, Loss)> {
    let compiled = kernels::compiled(case).filter(|it| it.time >= LEAST_COMPILING)?;
    let idle: Nanos = case.process.idle.iter().map(|it| it.end - it.start).sum();
    let loss = weigh(compiled.time, case.process.end - case.process.born - idle, "the run")?;
    Some((compiled, loss))
}

pub fn find(case: &mut Case) -> Option<()> {
    let (compiled, loss) = compiling(case)?;
    // A setting that causes the compiling has claimed it.
    case.findings
        .iter()
        .all(|it| it.id != "slow-setting" || it.lost != Some(loss.time))
        .then_some(())?;
    let code = compiled.costliest.build.as_ref()?.code.as_ref()?;
    let (major, minor) = case.process.device(compiled.costliest.device)?.compute_capability?;
    let built_for: Vec<_> = code.machine.iter().map(|it| format!("sm_{it}")).collect();
    let has = if built_for.is_empty() {
        "only PTX".into()
    } else {
        format!("machine code only for {}", built_for.join(", "))
    };
    case.add(Finding {
        details: vec![
            format!("{} came with {has}, and this GPU is sm_{major}{minor}", compiled.describe()),
            "The driver caches the result, but not across new builds, drivers, containers or users".into(),
        ],
        evidence: json!({ "kernels": compiled.names, "machine_code": code.machine, "ptx": code.ptx }),
        stack: compiled.costliest.site.clone(),
        fix: case.cure(
            &format!("Build for this GPU: nvcc -arch=sm_{major}{minor}, or CMAKE_CUDA_ARCHITECTURES={major}{minor}."),
            &format!("Build the extension with TORCH_CUDA_ARCH_LIST={major}.{minor}, or install a PyTorch built for this GPU."),
            "Install a build for this GPU, or keep CUDA_CACHE_PATH on a disk that lasts.",
        ),
        ..loss.finding("ptx-jit", "The driver compiled PTX for")
    })
}
