//! Copies, FFT plans, shared buffers, phases and frames, summed over the processes.

use super::GpuFigures;
use crate::names;
use crate::trace::gpu_time::GpuTime;
use crate::trace::model::{self, Process, SlowFrame, Transfers};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::{Direction, Kind};
use cuwhy_format::ledger::Activity;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

/// An activity is a cause of a slow frame from this share of the frame's excess.
const LEAST_CAUSE: f64 = 0.2;

#[derive(Serialize)]
pub struct Copies {
    pub direction: Direction,
    pub count: Count,
    pub bytes: Bytes,
    /// In copies of 64 KiB or more.
    pub pageable_bytes: Bytes,
    pub host_ns: Nanos,
    #[serde(flatten)]
    pub gpu: GpuFigures,
}

pub fn copies(processes: &[Process]) -> Vec<Copies> {
    let mut groups: BTreeMap<_, Vec<&Transfers>> = BTreeMap::new();
    for copies in processes.iter().flat_map(|process| &process.transfers).filter(|it| !it.is_fill) {
        groups.entry(copies.route.direction).or_default().push(copies);
    }
    let sum = |(direction, group): (Direction, Vec<&Transfers>)| Copies {
        direction,
        count: group.iter().map(|it| it.count).sum(),
        bytes: group.iter().map(|it| it.bytes).sum(),
        pageable_bytes: group.iter().filter(|it| it.route.is_pageable).map(|it| it.bytes).sum(),
        host_ns: group.iter().map(|it| it.host).sum(),
        gpu: GpuFigures::of(
            group
                .iter()
                .map(|it| it.gpu)
                .collect::<Option<Vec<_>>>()
                .and_then(|all| all.into_iter().sum::<Option<GpuTime>>()),
        ),
    };
    groups.into_iter().map(sum).collect()
}

/// FFT plans of one size, buffers of one usage hint and size, or NVTX ranges of one name.
#[derive(Serialize)]
pub struct Named {
    pub name: String,
    pub count: Count,
    pub total_ns: Nanos,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submissions: Option<Count>,
}

fn by_name<'a>(parts: impl Iterator<Item = (&'a str, Count, Nanos, Option<Count>)>) -> Vec<Named> {
    let mut groups = BTreeMap::new();
    for (name, count, time, submissions) in parts {
        let new = Named {
            name: name.into(),
            count: Count::ZERO,
            total_ns: Nanos::ZERO,
            submissions: None,
        };
        let row = groups.entry(name).or_insert(new);
        row.count += count;
        row.total_ns += time;
        row.submissions = submissions.map(|more| row.submissions.unwrap_or_default() + more);
    }
    let mut rows: Vec<_> = groups.into_values().collect();
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}

pub fn labelled(processes: &[Process], is_wanted: fn(Kind) -> bool) -> Vec<Named> {
    let calls = processes.iter().flat_map(|process| &process.calls);
    let wanted = calls.filter(|it| is_wanted(it.function.kind) && !it.nested);
    by_name(wanted.filter_map(|it| Some((it.label.as_deref()?, it.count, it.measured, None))))
}

pub fn phases(processes: &[Process]) -> Vec<Named> {
    let phases = processes.iter().flat_map(|process| &process.phases);
    by_name(phases.map(|it| (&*it.name, it.count, it.time, Some(it.submissions))))
}

#[derive(Serialize)]
pub struct Frames {
    /// Its place among the processes.
    pub process: usize,
    pub pid: u64,
    pub marker: String,
    pub count: Count,
    /// With those of the other processes that have the same marker.
    #[serde(skip)]
    pub all: Count,
    pub first_ns: Nanos,
    pub best_ns: Nanos,
    pub p50_ns: Nanos,
    pub p99_ns: Nanos,
    pub worst: Vec<WorstFrame>,
    pub periods: Vec<FramePeriod>,
}

#[derive(Serialize)]
pub struct FramePeriod {
    pub start_ns: Nanos,
    pub end_ns: Nanos,
    pub count: Count,
    pub mean_ns: Nanos,
    pub worst_ns: Nanos,
}

#[derive(Serialize)]
pub struct WorstFrame {
    pub start_ns: Nanos,
    pub duration_ns: Nanos,
    pub phase: Option<String>,
    pub causes: Vec<Cause>,
}

impl fmt::Display for WorstFrame {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "{} at {}", self.duration_ns, self.start_ns)?;
        self.causes.first().map_or(Ok(()), |it| write!(to, " ({})", names::activity(it.activity)))
    }
}

#[derive(Serialize)]
pub struct Cause {
    pub activity: Activity,
    pub excess_ns: Nanos,
}

/// Those of the process that worked longest.
pub fn frames(processes: &[Process]) -> Option<Frames> {
    let framed = processes.iter().enumerate().filter(|(_, it)| it.frames.is_some());
    let (index, process) = framed.max_by_key(|(_, it)| it.working())?;
    let frames = process.frames.as_ref()?;
    let describe = |frame: &SlowFrame| {
        let causes =
            Activity::ALL.map(|activity| Cause { activity, excess_ns: frame.excess[activity] });
        let is_cause = |it: &Cause| it.excess_ns.share_of(frame.excess.total()) >= LEAST_CAUSE;
        let mut causes: Vec<_> = causes.into_iter().filter(is_cause).collect();
        causes.sort_by_key(|cause| Reverse(cause.excess_ns));
        let phase = frame.phase.as_deref().map(Into::into);
        WorstFrame {
            start_ns: frame.span.start - process.born,
            duration_ns: frame.time,
            phase,
            causes,
        }
    };
    let period = |it: &model::FramePeriod| FramePeriod {
        start_ns: it.span.start - process.born,
        end_ns: it.span.end - process.born,
        count: it.count,
        mean_ns: it.time.per(it.count),
        worst_ns: it.worst,
    };
    Some(Frames {
        process: index,
        periods: frames.periods.iter().map(period).collect(),
        pid: process.pid,
        marker: frames.marker.clone(),
        count: frames.count,
        all: processes
            .iter()
            .filter_map(|it| it.frames.as_ref())
            .filter(|it| it.marker == frames.marker)
            .map(|it| it.count)
            .sum(),
        first_ns: frames.first,
        best_ns: frames.best,
        p50_ns: frames.p50,
        p99_ns: frames.p99,
        worst: frames.worst.iter().map(describe).collect(),
    })
}
