//! Each process on its own. Moments count from the process's start.

use crate::names::demangle;
use crate::trace::model::{self, Mark, State, Target, Trace};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::definition::Queue;
use cuwhy_format::ledger::Activity;
use serde::Serialize;
use std::collections::BTreeMap;

const MOST_PERIODS: usize = 12;

#[derive(Serialize)]
pub struct Process {
    pub pid: u64,
    pub host: String,
    pub rank: Option<u32>,
    pub command: Vec<String>,
    pub state: State,
    pub simulated: bool,
    pub peak_rss: Bytes,
    /// From the start of the run.
    pub start_ns: Nanos,
    pub wall_ns: Nanos,
    pub working_ns: Nanos,
    pub gpu_idle_ns: Option<[Nanos; 2]>,
    /// The lead thread's own code, on the CPU and off it.
    pub cpu_ns: Option<Nanos>,
    pub blocked_ns: Option<Nanos>,
    pub throttled_ns: Option<Nanos>,
    pub device_bytes: Bytes,
    pub peak_device_bytes: Bytes,
    pub in_flight: Vec<InFlight>,
    /// The lead thread's time over the whole run.
    pub periods: Vec<Period>,
    pub timeline: Timeline,
}

#[derive(Serialize)]
pub struct InFlight {
    pub thread: u64,
    pub call: String,
    pub elapsed_ns: Option<Nanos>,
}

#[derive(Serialize)]
pub struct Period {
    pub start_ns: Nanos,
    pub end_ns: Nanos,
    pub submissions: Count,
    pub time_ns: BTreeMap<Activity, Nanos>,
}

#[derive(Serialize)]
pub struct Timeline {
    pub events: Count,
    pub dropped: Count,
    pub start_ns: Option<Nanos>,
    pub end_ns: Option<Nanos>,
    pub longest: Vec<Event>,
}

#[derive(Serialize)]
pub struct Event {
    pub start_ns: Nanos,
    pub duration_ns: Nanos,
    pub thread: u64,
    pub call: String,
    pub status: u32,
    pub kernel: Option<String>,
    pub bytes: Option<Bytes>,
    pub queue: Option<Queue>,
}

pub fn describe(process: &model::Process, trace: &Trace, start: Nanos) -> Process {
    let end = trace.end_of(process);
    let lead = process.lead_thread().map(|(_, thread)| thread);
    let in_flight = process.threads.values().filter_map(|thread| {
        let (function, since) = thread.in_flight.as_ref()?;
        Some(InFlight {
            thread: thread.id,
            call: function.name.clone(),
            elapsed_ns: end.map(|end| end - *since),
        })
    });
    Process {
        pid: process.pid,
        host: process.info.host.clone(),
        rank: process.info.rank,
        command: process.info.command.clone(),
        state: process.state,
        simulated: process.simulated,
        peak_rss: process.peak_rss,
        start_ns: process.born - start,
        wall_ns: end.unwrap_or(process.end) - process.born,
        working_ns: process.working(),
        gpu_idle_ns: process.gpu_idle().map(|idle| [idle.start, idle.end]),
        cpu_ns: lead
            .and_then(|it| Some(it.spent[Activity::OwnCode].times(1.0 - it.blocked_share?))),
        blocked_ns: lead.and_then(|it| Some(it.spent[Activity::OwnCode].times(it.blocked_share?))),
        throttled_ns: process.throttled,
        device_bytes: process.device_bytes,
        peak_device_bytes: process.peak_device_bytes,
        in_flight: in_flight.collect(),
        periods: periods(process).unwrap_or_default(),
        timeline: timeline(&process.timeline, process.born),
    }
}

fn periods(process: &model::Process) -> Option<Vec<Period>> {
    let (_, thread) = process.lead_thread()?;
    let span = thread.span.as_ref().filter(|_| !process.is_part)?;
    let step = (thread.marks.len() + 1).div_ceil(MOST_PERIODS);
    let mut marks = vec![Mark { at: span.start, ..Mark::default() }];
    marks
        .extend(thread.marks.iter().skip(step - 1).step_by(step).filter(|mark| mark.at < span.end));
    marks.push(thread.last_mark);
    let period = |[from, to]: &[Mark; 2]| Period {
        start_ns: from.at - process.born,
        end_ns: to.at - process.born,
        submissions: to.submissions - from.submissions,
        time_ns: Activity::ALL
            .map(|activity| (activity, to.spent[activity] - from.spent[activity]))
            .into(),
    };
    Some(marks.array_windows().map(period).collect())
}

fn timeline(timeline: &model::Timeline, born: Nanos) -> Timeline {
    let event = |event: &model::Event| Event {
        start_ns: event.start - born,
        duration_ns: event.duration,
        thread: event.thread,
        call: event.function.as_ref().map_or("write".into(), |function| function.name.clone()),
        status: event.status,
        kernel: match &event.target {
            Some(Target::Kernel(Some(name))) => Some(demangle::kernel(name)),
            _ => None,
        },
        bytes: event.bytes,
        queue: event.queue,
    };
    Timeline {
        events: timeline.events,
        dropped: timeline.dropped,
        start_ns: timeline.span.as_ref().map(|span| span.start - born),
        end_ns: timeline.span.as_ref().map(|span| span.end - born),
        longest: timeline.longest.iter().map(event).collect(),
    }
}

/// The lead threads' time, with the untimed calls moved out of their own code.
pub fn time_by_activity(processes: &[model::Process]) -> BTreeMap<Activity, Nanos> {
    let mut times: BTreeMap<_, Nanos> = BTreeMap::new();
    for process in processes {
        let Some((slot, thread)) = process.lead_thread() else { continue };
        let mut spent = thread.spent.0;
        spent[Activity::OwnCode as usize] += process.unbooked(thread);
        for calls in process.calls.iter().filter(|calls| calls.slot == Some(slot) && !calls.nested)
        {
            let moved = calls.estimated.min(spent[Activity::OwnCode as usize]);
            spent[Activity::OwnCode as usize] = spent[Activity::OwnCode as usize] - moved;
            spent[Activity::of(calls.function.kind) as usize] += moved;
        }
        for (activity, time) in Activity::ALL.into_iter().zip(spent) {
            *times.entry(activity).or_default() += time;
        }
    }
    times
}
