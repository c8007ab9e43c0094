//! What a trace says, in nanoseconds and with every reference resolved. Moments are Unix times.

use super::durations::Durations;
use super::gpu_time::GpuTime;
use super::machine::{self, Machine};
use super::run_record::RunRecord;
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::definition::{self, Build, Device, Function, Gap, Line, Module, Queue, Shape};
use cuwhy_format::event::Route;
use cuwhy_format::layout::ConsoleKind;
use cuwhy_format::ledger::Activity;
use std::collections::BTreeMap;
use std::ops::{Index, Range, Sub};
use std::rc::Rc;

#[derive(Default)]
pub struct Trace {
    pub processes: Vec<Process>,
    /// What `cuwhy run` saw from outside; `None` after a bare preload.
    pub run: Option<RunRecord>,
    pub unreadable: Vec<Unreadable>,
}

impl Trace {
    /// From the start of the command or the first process to the end of the last.
    pub fn life(&self) -> Option<Range<Nanos>> {
        let run = self
            .run
            .as_ref()
            .map(|run| run.start_unix_ns..run.start_unix_ns + run.wall_ns.unwrap_or_default());
        let lives = self.processes.iter().map(|process| process.born..process.end).chain(run);
        lives.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// When the process ended, or now. Only the launcher knows when a killed process died.
    pub fn end_of(&self, process: &Process) -> Option<Nanos> {
        let run = self.run.as_ref().filter(|run| run.pid == Some(process.pid));
        let last_seen =
            self.run.as_ref().and_then(|run| run.last_seen_unix_ns.get(&process.pid).copied());
        let seen_to_end = run.and_then(|run| Some(run.start_unix_ns + run.wall_ns?));
        if process.state == State::Stopped {
            seen_to_end.or(last_seen).map(|end| end.max(process.end))
        } else {
            Some(process.end)
        }
    }

    pub fn machine(&self) -> Option<&Machine> {
        self.run.as_ref()?.machine.as_ref()
    }

    /// What NVML said of a device.
    pub fn gpu(&self, device: &Device) -> Option<&machine::Gpu> {
        let uuid = uuid(device)?;
        self.machine()?.gpus.iter().find(|gpu| gpu.uuid == uuid)
    }
}

/// As NVML and nvidia-smi write it.
pub fn uuid(device: &Device) -> Option<String> {
    let hex = format!("{:032x}", u128::from_be_bytes(device.uuid?));
    Some(format!(
        "GPU-{}-{}-{}-{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..]
    ))
}

pub struct Unreadable {
    pub name: String,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Exited,
    Running,
    /// Killed, crashed or replaced, or running on another machine.
    Stopped,
}

pub struct Process {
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
    pub durations: Vec<(Rc<Function>, Durations)>,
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

/// Time by activity.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spent(pub [Nanos; Activity::ALL.len()]);

impl Spent {
    pub fn from_fn(time: impl FnMut(Activity) -> Nanos) -> Self {
        Self(Activity::ALL.map(time))
    }

    pub fn total(&self) -> Nanos {
        self.0.iter().copied().sum()
    }
}

impl Sub for Spent {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::from_fn(|activity| self[activity] - other[activity])
    }
}

impl Index<Activity> for Spent {
    type Output = Nanos;
    fn index(&self, activity: Activity) -> &Nanos {
        &self.0[activity as usize]
    }
}

/// A slot: one thread, or several that followed one another.
#[derive(Default)]
pub struct Thread {
    /// The latest one's id.
    pub id: u64,
    /// From its first timed call to its last.
    pub span: Option<Range<Nanos>>,
    pub startup: Nanos,
    /// Its working time.
    pub spent: Spent,
    /// The part of `spent` that is not in the loop: first launches, and what follows the last.
    pub once: Spent,
    /// The part of `spent` in which the GPU certainly had none of its work.
    pub idle: Spent,
    /// The part in which the GPU had run out of its work, or was about to, and no other thread's
    /// work kept it busy.
    pub exposed: Spent,
    /// The part that no wait has passed judgement on.
    pub unjudged: Spent,
    pub submissions: Count,
    pub waits: Count,
    /// Console time spent waiting for the stream's lock behind another thread.
    pub behind_others: Nanos,
    /// Whether most of its own console time went to stderr; `None` if it mostly waited for others.
    pub prefers_stderr: Option<bool>,
    pub console_site: Option<Stack>,
    pub in_flight: Option<(Rc<Function>, Nanos)>,
    /// Running totals over the whole run, in order.
    pub marks: Vec<Mark>,
    /// The same at its end.
    pub last_mark: Mark,
    /// How much of its own code's time it spent off the CPU, from 0 to 1.
    pub blocked_share: Option<f64>,
    /// How many cores the process's other threads kept busy meanwhile.
    pub other_threads_load: f64,
    pub pace: Pace,
}

impl Thread {
    pub fn looped(&self, activity: Activity) -> Nanos {
        self.spent[activity] - self.once[activity]
    }

    /// The share of that in which the GPU had run out of work.
    pub fn exposure(&self, activity: Activity) -> f64 {
        (self.exposed[activity] - self.once[activity]).share_of(self.looped(activity)).min(1.0)
    }
}

/// What a thread's own code in the loop is like.
#[derive(Default)]
pub struct Pace {
    /// The share of it in short gaps, which is the cost of making calls.
    pub dispatch_share: f64,
    /// Long gaps that come again and again: those that end in loading a module, and the others.
    pub compiling: Option<Gaps>,
    pub work: Option<Gaps>,
    /// The share that lies where the timeline was dropped, beyond what the kept part leads one to expect.
    pub unseen_share: f64,
    /// Small copies that followed one like them with no launch between, and their time.
    pub mergeable_copies: Option<(Place, Count, Nanos)>,
}

/// The share is that of all such gaps in the own code. The rest is of the costliest place.
pub struct Gaps {
    pub share: f64,
    pub from: Place,
    pub to: Place,
    pub count: Count,
    pub time: Nanos,
}

pub struct Place {
    pub call: String,
    pub subject: u32,
    pub site: Option<Stack>,
}

#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub at: Nanos,
    pub spent: Spent,
    /// The part of `spent` that a wait has passed judgement on, and the part of that exposed.
    pub judged: Spent,
    pub exposed: Spent,
    pub submissions: Count,
    /// Own code whose CPU time is known, and the part of it off the CPU.
    pub own_watched: Nanos,
    pub own_blocked: Nanos,
    pub other_threads_cpu: Nanos,
    pub device_bytes: Bytes,
}

pub type Stack = Rc<StackFrames>;

#[derive(Debug)]
pub struct StackFrames {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub line: Option<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub module: Rc<Module>,
    pub offset: u64,
}

/// The calls of one function in one role.
#[derive(Clone)]
pub struct Calls {
    pub function: Rc<Function>,
    /// `None` for calls that were counted outside any slot.
    pub slot: Option<u64>,
    pub nested: bool,
    pub startup: bool,
    /// Which attribute was asked for, or a copy's route.
    pub subject: u32,
    /// An FFT plan's size, or a shared buffer's usage hint.
    pub label: Option<Rc<str>>,
    pub count: Count,
    pub failed: Count,
    pub timed: Count,
    pub measured: Nanos,
    /// What the calls that were not timed are estimated to have taken, and by how much either way.
    pub estimated: Nanos,
    pub margin: Nanos,
    /// The time that is charged to these calls and to no other.
    pub own: Nanos,
    pub bytes: Bytes,
    pub site: Option<Stack>,
    /// The calls that succeeded inside the loop.
    pub looped: Share,
}

#[derive(Clone, Copy, Default)]
pub struct Share {
    pub count: Count,
    pub time: Nanos,
    pub bytes: Bytes,
}

/// Copies or fills by one route.
pub struct Transfers {
    pub is_fill: bool,
    pub route: Route,
    pub count: Count,
    pub looped: Count,
    pub bytes: Bytes,
    pub host: Nanos,
    pub gpu: Option<GpuTime>,
}

impl Transfers {
    pub fn looped_gpu(&self) -> Option<GpuTime> {
        Some(self.gpu?.scaled(self.looped, self.count))
    }
}

/// The NVTX ranges of one name.
pub struct Phase {
    pub name: Rc<str>,
    pub count: Count,
    pub time: Nanos,
    pub submissions: Count,
}

pub struct Frames {
    /// What occurs once in each.
    pub marker: String,
    pub count: Count,
    pub first: Nanos,
    pub best: Nanos,
    pub p50: Nanos,
    pub p99: Nanos,
    pub worst: Vec<SlowFrame>,
}

pub struct SlowFrame {
    pub start: Nanos,
    pub time: Nanos,
    /// Beyond what a usual frame spends.
    pub excess: Spent,
    /// The innermost NVTX range that holds most of it.
    pub phase: Option<Rc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Its mangled name; `None` for "(other)".
    Kernel(Option<Rc<str>>),
    Graph(u32),
}

/// The launches of one graph, or of one build and shape of a kernel, on one device.
pub struct Launches {
    pub target: Target,
    pub shape: Option<Shape>,
    pub build: Option<Rc<Build>>,
    pub device: Option<u32>,
    pub count: Count,
    /// How many of those came after the warm-up.
    pub looped: Count,
    pub by_queue: BTreeMap<u16, Count>,
    pub captured: Count,
    /// How often it ran as a node of a graph.
    pub replayed: Count,
    pub host: Nanos,
    /// The time that loading its code took, or its first launch.
    pub loading: Nanos,
    pub gpu: Option<GpuTime>,
    pub in_graphs: Option<GpuTime>,
    pub site: Option<Stack>,
    /// A graph's kernels, and how often each occurs in it.
    pub nodes: Option<Vec<(Target, Count)>>,
}

impl Launches {
    pub fn looped_gpu(&self) -> Option<GpuTime> {
        Some(self.gpu?.scaled(self.looped, self.count))
    }
}

/// A launch that may have caused a fault.
pub struct Suspect {
    pub target: Target,
    pub shape: Option<Shape>,
    pub site: Option<Stack>,
}

/// Outermost calls that failed in one way at one place.
pub struct Failure {
    pub function: Rc<Function>,
    pub status: u32,
    pub count: Count,
    /// How many a retry made good.
    pub recovered: Count,
    pub first: Option<Nanos>,
    pub kernel: Option<Rc<str>>,
    pub shape: Option<Shape>,
    pub bytes: Option<Bytes>,
    pub explanation: Option<String>,
    pub site: Option<Stack>,
}

pub struct Console {
    pub fd: u8,
    pub kind: ConsoleKind,
    pub writes: Count,
    pub bytes: Bytes,
    pub blocked: Nanos,
}

#[derive(Default)]
pub struct Timeline {
    pub events: Count,
    pub dropped: Count,
    /// From a count among the events that were kept to an estimate of the whole.
    pub scale: f64,
    /// From the start of the earliest event that is kept to the end of the latest.
    pub span: Option<Range<Nanos>>,
    /// The end of the last launch that succeeded.
    pub last_launch: Option<Nanos>,
    pub longest: Vec<Event>,
    /// Latest first.
    pub suspects: Vec<Suspect>,
}

pub struct Event {
    pub start: Nanos,
    pub duration: Nanos,
    pub thread: u64,
    /// `None` for a console write.
    pub function: Option<Rc<Function>>,
    pub queue: Option<Queue>,
    pub target: Option<Target>,
    pub bytes: Option<Bytes>,
    pub status: u32,
}
