//! What was not seen, and why.

use crate::names::file_name;
use crate::sites::Site;
use crate::trace::model::{Process, State, Trace};
use crate::units::{Count, percent, ranges};
use cuwhy_format::api::Layer;
use cuwhy_format::definition::Area;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const MOST_REASONS: usize = 4;
const MOST_RANKS: u32 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    Full,
    Partial,
    None,
}

#[derive(Serialize)]
pub struct Coverage {
    pub area: Area,
    pub state: Extent,
    pub why: Option<String>,
}

/// The launches that have no time on the GPU, unless the shim has said why.
fn untimed(process: &Process) -> Option<String> {
    let all: Count = process.launches.iter().map(|it| it.count).sum();
    let untimed: Count =
        process.launches.iter().filter(|it| it.gpu.is_none()).map(|it| it.count).sum();
    let is_explained = untimed == all && process.gaps.iter().any(|gap| gap.area == Area::GpuTime);
    (untimed.share_of(all) >= 0.01 && !is_explained).then(|| {
        format!(
            "{} of the launches are of kernels with no finished sample",
            percent(untimed.share_of(all))
        )
    })
}

fn unmonitored(trace: &Trace) -> Option<String> {
    let Some(machine) = trace.machine() else { return Some("only `cuwhy run` reads NVML".into()) };
    let mut devices = trace.processes.iter().flat_map(|process| &process.devices);
    let unknown = devices.any(|device| trace.gpu(device).is_none());
    machine.missing.clone().or(unknown.then(|| {
        "NVML does not list the device, as with a MIG instance or one on another host".into()
    }))
}

fn absent_ranks(trace: &Trace) -> Option<String> {
    let members = || trace.runs.all.iter().filter_map(|run| run.member.as_ref());
    let size = members().filter_map(|it| it.size).max()?.min(MOST_RANKS);
    let recorded = trace.processes.iter().filter_map(|it| it.info.rank);
    let present: BTreeSet<_> = members().map(|it| it.rank).chain(recorded).collect();
    let absent = ranges((0..size).filter(|rank| !present.contains(rank)));
    (!absent.is_empty()).then(|| format!("of {size} ranks, the folder lacks {absent}"))
}

fn reasons<'a>(
    trace: &Trace,
    sites: impl Iterator<Item = &'a Site>,
) -> BTreeMap<Area, BTreeSet<String>> {
    let always = [
        Area::Processes,
        Area::Driver,
        Area::Runtime,
        Area::Console,
        Area::Totals,
        Area::Timeline,
        Area::GpuTime,
        Area::Machine,
        Area::Sites,
    ];
    let mut reasons: BTreeMap<_, BTreeSet<_>> = always.map(|area| (area, BTreeSet::new())).into();
    let mut add = |area, why| reasons.entry(area).or_default().insert(why);
    for file in &trace.unreadable {
        add(Area::Processes, format!("{} cannot be read: {}", file.name, file.why));
    }
    for program in trace.runs.all.iter().flat_map(|run| &run.unobserved) {
        add(Area::Processes, format!("{}: {}", program.program, program.why));
    }
    let running: Vec<_> = trace.processes.iter().filter(|it| it.state == State::Running).collect();
    match running.as_slice() {
        [] => false,
        [one] => add(Area::Processes, format!("process {} is still running", one.pid)),
        all => add(Area::Processes, format!("{} are still running", all.len())),
    };
    absent_ranks(trace).map(|why| add(Area::Processes, why));
    for process in &trace.processes {
        untimed(process).map(|why| add(Area::GpuTime, why));
        for gap in &process.gaps {
            add(gap.area, gap.why.clone());
        }
    }
    unmonitored(trace).map(|why| add(Area::Machine, why));
    for site in sites.filter(|site| site.line.is_none() && site.is_users) {
        let lacks = if site.function.is_some() {
            "no line table: build it with -g"
        } else {
            "no symbols: give --symbols"
        };
        add(Area::Sites, format!("{} has {lacks}", file_name(&site.module)));
    }
    reasons
}

pub fn coverage<'a>(trace: &Trace, sites: impl Iterator<Item = &'a Site>) -> Vec<Coverage> {
    let mut calls = trace.processes.iter().flat_map(|process| &process.calls);
    let saw_runtime = calls.any(|calls| calls.function.layer == Layer::Runtime);
    let saw_gpu_time =
        trace.processes.iter().flat_map(|it| &it.launches).any(|it| it.gpu.is_some());
    let saw_machine =
        trace.processes.iter().flat_map(|it| &it.devices).any(|it| trace.gpu(it).is_some());
    let describe = |(area, reasons): (Area, BTreeSet<String>)| {
        let more = reasons.len().saturating_sub(MOST_REASONS);
        let mut shown: Vec<_> = reasons.into_iter().take(MOST_REASONS).collect();
        shown.extend((more > 0).then(|| format!("and {more} more")));
        let why = (!shown.is_empty()).then(|| shown.join("; "));
        let (state, why) = match (area, why) {
            (_, why) if trace.processes.is_empty() => {
                (Extent::None, why.or(Some("no process left a trace".into())))
            }
            (_, None) => (Extent::Full, None),
            (Area::Machine, why) if saw_machine => (Extent::Partial, why),
            (Area::Machine | Area::OtherGpuApis, why) => (Extent::None, why),
            (Area::GpuTime, why) if !saw_gpu_time => (Extent::None, why),
            (Area::Runtime, why) if !saw_runtime => (Extent::None, why),
            (_, why) => (Extent::Partial, why),
        };
        Coverage { area, state, why }
    };
    reasons(trace, sites).into_iter().map(describe).collect()
}
