//! A process, and what its parts add up to.

use super::{Calls, Console, Failure, Frames, Launches, Phase, Thread, Timeline, Transfers};
use crate::trace::durations::Durations;
use crate::trace::gpu_time::GpuTime;
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::definition::{self, Device, Function, Gap};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Exited,
    Running,
    /// Killed, crashed or replaced, or running on another machine.
    Stopped,
}

/// What it takes to read the same part of a process's timeline again.
pub struct Origin {
    pub path: PathBuf,
    pub range: Option<Range<Nanos>>,
    pub is_redacted: bool,
    pub last_ticks: u64,
}

pub struct Process {
    pub origin: Origin,
    pub pid: u64,
    pub info: definition::Process,
    pub state: State,
    pub born: Nanos,
    /// Its exit, or the last moment that it is known to have been alive.
    pub end: Nanos,
    pub peak_rss: Bytes,
    pub simulated: bool,
    pub driver_version: Option<u32>,
    pub runtime_versions: Vec<u32>,
    pub is_python: bool,
    /// How long its cgroup's CPU quota held it back.
    pub throttled: Option<Nanos>,
    pub device_bytes: Bytes,
    pub peak_device_bytes: Bytes,
    pub devices: Vec<Device>,
    pub settings: BTreeMap<String, String>,
    pub libraries: Vec<String>,
    pub gaps: Vec<Gap>,
    pub threads: BTreeMap<u64, Thread>,
    pub calls: Vec<Calls>,
    /// Over the whole run, even if a part was asked for.
    pub durations: Vec<(Arc<Function>, Durations)>,
    pub launches: Vec<Launches>,
    pub failures: Vec<Failure>,
    pub console: Vec<Console>,
    pub transfers: Vec<Transfers>,
    pub phases: Vec<Phase>,
    pub timeline: Timeline,
    pub frames: Option<Frames>,
    /// What is left out of its working time: loading and compiling, stretches with nothing to do,
    /// and what lies between the parts of the run that were asked for.
    pub warm_up: Vec<Range<Nanos>>,
    pub idle: Vec<Range<Nanos>>,
    pub unselected: Vec<Range<Nanos>>,
    /// Whether its figures are those of a part of its run.
    pub is_part: bool,
    /// An estimate of what the shim added.
    pub recording_cost: Nanos,
}

impl Process {
    pub fn startup_calls(&self) -> Nanos {
        self.threads.values().map(|thread| thread.startup).max().unwrap_or_default()
    }

    pub fn first_call(&self) -> Nanos {
        self.threads
            .values()
            .filter_map(|thread| Some(thread.span.as_ref()?.start))
            .min()
            .unwrap_or(self.end)
    }

    /// From the first CUDA call to the last, less starting the driver and creating contexts.
    pub fn active_span(&self) -> Range<Nanos> {
        let ends = self.threads.values().filter_map(|thread| Some(thread.span.as_ref()?.end));
        let last = ends.max().unwrap_or(self.end);
        (self.first_call() + self.startup_calls()).min(last)..last
    }

    /// The parts of that which are working time, in order.
    pub fn working_spans(&self) -> Vec<Range<Nanos>> {
        let active = self.active_span();
        let mut skipped: Vec<_> =
            self.warm_up.iter().chain(&self.idle).chain(&self.unselected).cloned().collect();
        skipped.sort_by_key(|span| span.start);
        let mut reached = active.start;
        let mut spans = Vec::new();
        for skip in skipped.into_iter().chain([active.end..active.end]) {
            spans.extend(Some(reached..skip.start.min(active.end)).filter(|span| !span.is_empty()));
            reached = reached.max(skip.end);
        }
        spans
    }

    pub fn working(&self) -> Nanos {
        self.working_spans().into_iter().map(|span| span.end - span.start).sum()
    }

    /// The device that most of its launches went to.
    pub fn main_device(&self) -> Option<&Device> {
        let launched = |device: &&Device| -> Count {
            self.launches
                .iter()
                .filter(|it| it.device == Some(device.ordinal))
                .map(|it| it.count)
                .sum()
        };
        self.devices.iter().max_by_key(launched)
    }

    pub fn device(&self, ordinal: Option<u32>) -> Option<&Device> {
        self.devices.iter().find(|device| Some(device.ordinal) == ordinal)
    }

    /// The time of the kernels and graphs on that device since the warm-up, added up.
    pub fn kernel_time(&self) -> Option<GpuTime> {
        let device = self.main_device().map(|device| device.ordinal);
        let on_it = self.launches.iter().filter(|it| it.device.is_none() || it.device == device);
        on_it.filter_map(Launches::looped_gpu).sum()
    }

    /// The same with the large copies and fills. `None` if too many launches have no time.
    pub fn gpu_time(&self) -> Option<GpuTime> {
        let untimed: Count =
            self.launches.iter().filter(|it| it.gpu.is_none()).map(|it| it.looped).sum();
        let all: Count = self.launches.iter().map(|it| it.looped).sum();
        let large = self.transfers.iter().filter(|it| it.route.is_large);
        let transfers = large.filter_map(Transfers::looped_gpu);
        transfers
            .chain(self.kernel_time())
            .sum::<Option<GpuTime>>()
            .filter(|_| untimed.share_of(all) < 0.25)
    }

    /// The least and the most of its working time in which the GPU can have had none of its work.
    /// Work on different streams may have overlapped, or not.
    pub fn gpu_idle(&self) -> Option<Range<Nanos>> {
        let (working, all) = (self.working(), self.gpu_time()?);
        let mut by_queue: BTreeMap<u16, Nanos> = BTreeMap::new();
        for launches in &self.launches {
            for (queue, count) in &launches.by_queue {
                let time = launches.looped_gpu().unwrap_or_default().low;
                *by_queue.entry(*queue).or_default() += time.times(count.share_of(launches.count));
            }
        }
        let transfers =
            self.transfers.iter().filter(|it| it.route.is_large).filter_map(Transfers::looped_gpu);
        let most = working
            - by_queue.into_values().chain(transfers.map(|it| it.low)).max().unwrap_or_default();
        Some((working - all.high).min(most)..most)
    }

    /// The threads that submit a fair share of the work; with no work, those that call CUDA.
    pub fn feeding_threads(&self) -> impl Iterator<Item = (u64, &Thread)> {
        let most = self.threads.values().map(|thread| thread.submissions).max().unwrap_or_default();
        let feeds = move |thread: &Thread| {
            thread.span.is_some() && thread.submissions.0 >= most.0.div_ceil(10)
        };
        self.threads
            .iter()
            .filter(move |(_, thread)| feeds(thread))
            .map(|(slot, thread)| (*slot, thread))
    }

    /// The working time that a thread's ledger does not cover: before its first call, and between
    /// threads that took turns in its slot.
    pub fn unbooked(&self, thread: &Thread) -> Nanos {
        self.working() - thread.spent.total()
    }

    /// The feeding thread that accounts for most of the working time.
    pub fn lead_thread(&self) -> Option<(u64, &Thread)> {
        self.feeding_threads().max_by_key(|(_, thread)| thread.spent.total())
    }
}
