//! What a trace says, in nanoseconds and with every reference resolved. Moments are Unix times.

use super::durations::Durations;
use super::run_record::RunRecord;
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::Direction;
use cuwhy_format::definition::{self, Device, Function, Gap, Module, Queue, Shape};
use cuwhy_format::layout::ConsoleKind;
use cuwhy_format::ledger::Activity;
use std::collections::BTreeMap;
use std::ops::Index;
use std::rc::Rc;

#[derive(Default)]
pub struct Trace {
    pub processes: Vec<Process>,
    /// What `cuwhy run` saw from outside; `None` after a bare preload.
    pub run: Option<RunRecord>,
    pub unreadable: Vec<Unreadable>,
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
    pub timeline: Timeline,
    /// An estimate of what the shim added.
    pub recording_cost: Nanos,
}

impl Process {
    pub fn startup_calls(&self) -> Nanos {
        self.threads.values().map(|thread| thread.startup).max().unwrap_or_default()
    }

    /// From the first CUDA call to the last, less starting the driver and creating contexts.
    pub fn working_span(&self) -> std::ops::Range<Nanos> {
        let spans = || self.threads.values().filter_map(|thread| thread.span.as_ref());
        let first = spans().map(|span| span.start).min().unwrap_or(self.end);
        let last = spans().map(|span| span.end).max().unwrap_or(self.end);
        (first + self.startup_calls()).min(last)..last
    }

    pub fn working(&self) -> Nanos {
        let span = self.working_span();
        span.end - span.start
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
    pub span: Option<std::ops::Range<Nanos>>,
    pub startup: Nanos,
    pub spent: Spent,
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
}

#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub at: Nanos,
    pub spent: Spent,
    pub submissions: Count,
}

/// Innermost first.
pub type Stack = Rc<[Frame]>;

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
    /// Which attribute was asked for, or which way a copy went.
    pub subject: u32,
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
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Its mangled name; `None` for "(other)".
    Kernel(Option<Rc<str>>),
    Graph(u32),
}

pub struct Launches {
    pub target: Target,
    pub shape: Option<Shape>,
    pub queue: Option<Queue>,
    pub captured: bool,
    pub count: Count,
    pub host: Nanos,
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
    /// From the start of the earliest event that is kept to the end of the latest.
    pub span: Option<std::ops::Range<Nanos>>,
    /// The end of the last launch that succeeded.
    pub last_launch: Option<Nanos>,
    pub longest: Vec<Event>,
}

pub struct Event {
    pub start: Nanos,
    pub duration: Nanos,
    pub thread: u64,
    /// `None` for a console write.
    pub function: Option<Rc<Function>>,
    pub queue: Option<Queue>,
    pub target: Option<Target>,
    pub transfer: Option<(Direction, Bytes)>,
    pub status: u32,
}
