//! `cuwhy top`: the last few seconds of a program that is running or hung.

use crate::launch::Monitor;
use crate::report::{Device, Finding, GpuReading, Neighbour, Report};
use crate::sites::Symbols;
use crate::trace::model::{Process, State, Trace};
use crate::trace::{self, Request};
use crate::units::{Bytes, Count, Nanos};
use anyhow::Result;
use cuwhy_format::ledger::Activity;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

const SCHEMA: u32 = 1;
/// How long the first look waits for the trace, and for NVML.
const PATIENCE: Duration = Duration::from_secs(2);
/// Threads keep their order from look to look, until one has been in a call for this long.
const LONG_CALL: Nanos = Nanos::millis(1000);

#[derive(Serialize)]
pub struct Snapshot {
    pub schema: u32,
    pub simulated: bool,
    pub command: Vec<String>,
    /// Whether any process is still running. If none is, this is the end of the run.
    pub running: bool,
    pub processes: usize,
    pub wall_ns: Option<Nanos>,
    /// The time that the rest covers.
    pub window_ns: Nanos,
    pub per_second: Rates,
    pub time_ns: BTreeMap<Activity, Nanos>,
    pub frame_p50_ns: Option<Nanos>,
    pub findings: Vec<Finding>,
    pub gpus: Vec<Gpu>,
    /// Those that have been long in a call come first.
    pub threads: Vec<Thread>,
    /// Why a process's file could not be read.
    pub unreadable: Vec<String>,
}

#[derive(Serialize)]
pub struct Rates {
    pub launches: f64,
    pub copies: f64,
    pub copied_bytes: f64,
    pub waits: f64,
    pub failures: f64,
    pub frames: Option<f64>,
}

#[derive(Serialize)]
pub struct Thread {
    pub pid: u64,
    pub rank: Option<u32>,
    pub thread: u64,
    pub state: State,
    /// `None` between calls.
    pub call: Option<String>,
    /// In that call, or since the last one.
    pub elapsed_ns: Option<Nanos>,
    pub submissions_per_second: f64,
}

#[derive(Serialize)]
pub struct Gpu {
    pub name: Option<String>,
    /// The latest.
    pub reading: Option<GpuReading>,
    pub neighbours: Vec<Neighbour>,
}

fn gpu(device: Device) -> Gpu {
    let latest = device.periods.and_then(|mut periods| periods.pop());
    let mut neighbours = device.neighbours.unwrap_or_default();
    neighbours.retain(|it| latest.as_ref().is_some_and(|latest| it.end_ns > latest.start_ns));
    Gpu { name: device.name, reading: latest.map(|it| it.reading), neighbours }
}

/// Follows one trace folder.
pub struct Watcher<'a> {
    path: &'a Path,
    window: Nanos,
    monitor: Option<Monitor>,
    /// Kept from look to look, since finding a site is slow.
    symbols: Symbols,
}

fn threads(process: &Process, trace: &Trace, seconds: f64) -> Vec<Thread> {
    let end = trace.end_of(process);
    let known =
        process.threads.values().filter(|it| it.in_flight.is_some() || it.last_call.is_some());
    let describe = |thread: &trace::model::Thread| {
        let since = thread.in_flight.as_ref().map(|(_, since)| *since).or(thread.last_call);
        Thread {
            pid: process.pid,
            rank: process.info.rank,
            thread: thread.id,
            state: process.state,
            call: thread.in_flight.as_ref().map(|(function, _)| function.name.clone()),
            elapsed_ns: end.zip(since).map(|(end, since)| end - since),
            submissions_per_second: thread.submissions.0 as f64 / seconds,
        }
    };
    known.map(describe).collect()
}

impl<'a> Watcher<'a> {
    pub fn new(path: &'a Path, window: Nanos, symbols: Symbols) -> Self {
        Self { path, window, monitor: None, symbols }
    }

    fn read_until(&self, end: Nanos) -> Result<Trace> {
        Request { range: Some(end - self.window..Nanos(u64::MAX)), ..Request::default() }
            .read(self.path)
    }

    /// A program with no launcher has nobody else to read NVML for it.
    fn add_machine(&mut self, trace: &mut Trace) {
        if trace.runs.machine.is_none() {
            let monitor = self.monitor.get_or_insert_with(|| Monitor::start(None, None));
            trace.runs.machine = Some(monitor.once_it_has_answered(PATIENCE));
        }
    }

    /// A program that was started a moment ago may not have made its folder yet.
    pub fn first_look(&mut self) -> Result<Snapshot> {
        let began = Instant::now();
        loop {
            match self.look() {
                Err(_) if began.elapsed() < PATIENCE => std::thread::sleep(PATIENCE / 20),
                result => return result,
            }
        }
    }

    pub fn look(&mut self) -> Result<Snapshot> {
        let mut trace = self.read_until(Nanos::now())?;
        // A launcher's program may not have called CUDA yet, or be between two that do.
        let running = trace.processes.iter().any(|it| it.state == State::Running)
            || trace.runs.all.iter().any(|run| run.is_going());
        let life = trace.life().unwrap_or_default();
        if running {
            self.add_machine(&mut trace);
        } else {
            trace = self.read_until(life.end)?;
        }
        self.symbols.names.append(&mut trace.runs.names);
        let mut report = Report::new(&trace, &mut self.symbols);
        report.findings.retain(|it| it.id != "no-gpu-work" || !running);
        let window_ns = self.window.min(life.end - life.start);
        let seconds = window_ns.0.max(1) as f64 / 1e9;
        let rate = |count: Count| count.0 as f64 / seconds;
        let mut threads: Vec<_> =
            trace.processes.iter().flat_map(|it| threads(it, &trace, seconds)).collect();
        threads.sort_by_key(|it| {
            Reverse((
                it.call.as_ref().and(it.elapsed_ns) >= Some(LONG_CALL),
                it.state == State::Running,
            ))
        });
        let all = || trace.processes.iter();
        let failures = report.failures.iter().filter(|it| !it.benign);
        Ok(Snapshot {
            schema: SCHEMA,
            running,
            processes: trace.processes.len(),
            window_ns,
            per_second: Rates {
                launches: rate(all().flat_map(|it| &it.launches).map(|it| it.count).sum()),
                copies: rate(report.copies.iter().map(|it| it.count).sum()),
                copied_bytes: report.copies.iter().map(|it| it.bytes).sum::<Bytes>().0 as f64
                    / seconds,
                waits: rate(all().flat_map(|it| it.threads.values()).map(|it| it.waits).sum()),
                failures: rate(failures.map(|it| it.count).sum()),
                frames: report.frames.as_ref().map(|it| rate(it.count)),
            },
            frame_p50_ns: report.frames.map(|it| it.p50_ns),
            simulated: report.simulated,
            command: report.command,
            wall_ns: report.wall_ns,
            time_ns: report.time_ns,
            findings: report.findings,
            gpus: report.devices.into_iter().map(gpu).collect(),
            threads,
            unreadable: trace
                .unreadable
                .iter()
                .map(|it| format!("{}: {}", it.name, it.why))
                .collect(),
        })
    }
}
