//! What a process did: its calls, launches, copies, failures and frames.

use super::Spent;
use crate::trace::gpu_time::GpuTime;
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::definition::{Build, Function, Line, Module, Queue, Shape};
use cuwhy_format::event::Route;
use cuwhy_format::layout::ConsoleKind;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub type Stack = Arc<StackFrames>;

#[derive(Debug)]
pub struct StackFrames {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub line: Option<Line>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub module: Arc<Module>,
    pub offset: u64,
}

/// The calls of one function in one role.
#[derive(Clone)]
pub struct Calls {
    pub function: Arc<Function>,
    /// `None` for calls that were counted outside any slot.
    pub slot: Option<u64>,
    pub nested: bool,
    pub startup: bool,
    /// Which attribute was asked for, or a copy's route.
    pub subject: u32,
    /// An FFT plan's size, or a shared buffer's usage hint.
    pub label: Option<Arc<str>>,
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
    pub name: Arc<str>,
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
    pub periods: Vec<FramePeriod>,
}

/// Some frames in a row.
pub struct FramePeriod {
    pub span: Range<Nanos>,
    pub count: Count,
    pub time: Nanos,
    pub worst: Nanos,
}

pub struct SlowFrame {
    pub span: Range<Nanos>,
    /// Without the idle stretches in it.
    pub time: Nanos,
    /// Beyond what a usual frame spends.
    pub excess: Spent,
    /// The innermost NVTX range that holds most of it.
    pub phase: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Its mangled name; `None` for "(other)".
    Kernel(Option<Arc<str>>),
    Graph(u32),
}

/// The launches of one graph, or of one build and shape of a kernel, on one device.
pub struct Launches {
    pub target: Target,
    pub shape: Option<Shape>,
    pub build: Option<Arc<Build>>,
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
    pub function: Arc<Function>,
    pub status: u32,
    pub count: Count,
    /// How many a retry made good.
    pub recovered: Count,
    pub first: Option<Nanos>,
    pub kernel: Option<Arc<str>>,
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
    pub function: Option<Arc<Function>>,
    pub queue: Option<Queue>,
    pub target: Option<Target>,
    pub bytes: Option<Bytes>,
    pub status: u32,
}
