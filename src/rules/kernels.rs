//! What the rules about kernels share.

use super::case::Case;
use crate::names::demangle;
use crate::sites::{self};
use crate::trace::model::{Launches, Process, Target};
use crate::units::{Count, Nanos};

pub fn name(target: &Target) -> String {
    match target {
        Target::Kernel(Some(name)) => demangle::short(&demangle::kernel(name)),
        Target::Kernel(None) => "(other)".into(),
        Target::Graph(number) => format!("graph {number}"),
    }
}

/// Whether its image had no machine code that the device can run, so that the driver compiled it.
pub fn is_compiled_at_start(launches: &Launches, process: &Process) -> Option<bool> {
    let code = launches.build.as_ref()?.code.as_ref()?;
    let (major, minor) = process.device(launches.device)?.compute_capability?;
    let is_forced = process.settings.get("CUDA_FORCE_PTX_JIT").is_some_and(|value| value == "1");
    let has_code = code.machine.iter().any(|it| it / 10 == major && it % 10 <= minor);
    Some(code.ptx.is_some() && (is_forced || !has_code))
}

/// Some of a process's kernels, with their time on the GPU.
pub struct Kernels<'a> {
    pub time: Nanos,
    pub costliest: &'a Launches,
    pub names: Count,
}

impl Kernels<'_> {
    /// Such as "blur and 2 other kernels".
    pub fn describe(&self) -> String {
        let name = name(&self.costliest.target);
        match self.names - Count(1) {
            Count::ZERO => name,
            others => format!("{name} and {}", others.of("other kernel", "other kernels")),
        }
    }

    pub fn are_a_librarys(&self) -> bool {
        self.costliest.site.as_ref().is_some_and(sites::is_from_library)
    }
}

/// A kernel that only graphs run is given an even share of their time, unless it was measured.
fn time(launches: &Launches, per_node: Nanos) -> Nanos {
    let in_graphs =
        launches.in_graphs.map_or(per_node.times(launches.replayed.0 as f64), |it| it.total);
    launches.looped_gpu().unwrap_or_default().total + in_graphs
}

pub fn select<'a>(case: &Case<'a>, is_wanted: impl Fn(&Launches) -> bool) -> Option<Kernels<'a>> {
    let all = &case.process.launches;
    let is_graph = |it: &&Launches| matches!(it.target, Target::Graph(_));
    let in_graphs: Nanos =
        all.iter().filter(is_graph).filter_map(|it| Some(it.looped_gpu()?.total)).sum();
    let per_node = in_graphs.per(all.iter().map(|it| it.replayed).sum());
    let wanted: Vec<_> = all.iter().filter(|it| !is_graph(it) && is_wanted(it)).collect();
    let names: std::collections::BTreeSet<_> = wanted.iter().map(|it| &it.target).collect();
    Some(Kernels {
        time: wanted.iter().map(|it| time(it, per_node)).sum(),
        costliest: wanted.iter().max_by_key(|it| time(it, per_node))?,
        names: Count(names.len() as u64),
    })
}

/// The time of the first launch or the loading of each kernel that was compiled at start.
pub fn compiled<'a>(case: &Case<'a>) -> Option<Kernels<'a>> {
    let process = case.process;
    let mut by_name = std::collections::BTreeMap::<_, &Launches>::new();
    for launches in
        process.launches.iter().filter(|it| is_compiled_at_start(it, process) == Some(true))
    {
        let slowest = by_name.entry(&launches.target).or_insert(launches);
        *slowest = std::cmp::max_by_key(*slowest, launches, |it| it.loading);
    }
    Some(Kernels {
        time: by_name.values().map(|it| it.loading).sum(),
        costliest: by_name.values().max_by_key(|it| it.loading)?,
        names: Count(by_name.len() as u64),
    })
}
