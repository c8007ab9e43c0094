//! What was not seen, and why.

use crate::trace::model::{State, Trace};
use cuwhy_format::api::Layer;
use cuwhy_format::definition::Area;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const MOST_REASONS: usize = 4;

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

fn reasons(trace: &Trace) -> BTreeMap<Area, BTreeSet<String>> {
    let always =
        [Area::Processes, Area::Driver, Area::Runtime, Area::Console, Area::Totals, Area::Timeline];
    let mut reasons: BTreeMap<_, BTreeSet<_>> = always.map(|area| (area, BTreeSet::new())).into();
    let mut add = |area, why| reasons.entry(area).or_default().insert(why);
    for file in &trace.unreadable {
        add(Area::Processes, format!("{} cannot be read: {}", file.name, file.why));
    }
    for program in trace.run.iter().flat_map(|run| &run.unobserved) {
        add(Area::Processes, format!("{}: {}", program.program, program.why));
    }
    for process in &trace.processes {
        if process.state == State::Running {
            add(Area::Processes, format!("process {} is still running", process.pid));
        }
        for gap in &process.gaps {
            add(gap.area, gap.why.clone());
        }
    }
    add(Area::GpuTime, "kernels are timed on the host only".into());
    reasons
}

pub fn coverage(trace: &Trace) -> Vec<Coverage> {
    let mut calls = trace.processes.iter().flat_map(|process| &process.calls);
    let saw_runtime = calls.any(|calls| calls.function.layer == Layer::Runtime);
    let describe = |(area, reasons): (Area, BTreeSet<String>)| {
        let more = reasons.len().saturating_sub(MOST_REASONS);
        let mut shown: Vec<_> = reasons.into_iter().take(MOST_REASONS).collect();
        shown.extend((more > 0).then(|| format!("and {more} more")));
        let why = (!shown.is_empty()).then(|| shown.join("; "));
        let (state, why) = match (area, why) {
            (_, why) if trace.processes.is_empty() && area != Area::GpuTime => {
                (Extent::None, why.or(Some("no process left a trace".into())))
            }
            (_, None) => (Extent::Full, None),
            (Area::GpuTime | Area::OtherGpuApis, why) => (Extent::None, why),
            (Area::Runtime, why) if !saw_runtime => (Extent::None, why),
            (_, why) => (Extent::Partial, why),
        };
        Coverage { area, state, why }
    };
    reasons(trace).into_iter().map(describe).collect()
}
