//! A process's timeline, event by event, for the views that show it. The file is read again, so
//! memory stays flat however long it is.

use super::blocks::{Blocks, Clock};
use super::definitions::Definitions;
use super::events::{Events, Spans, Step};
use super::model::{Process, State, Target};
use super::placement::Placement;
use super::window::Window;
use crate::names::demangle;
use crate::units::{Bytes, Count, Nanos};
use anyhow::Result;
use cuwhy_format::api::{Direction, Kind};
use cuwhy_format::definition::{Function, Queue, Shape};
use cuwhy_format::event::Detail;
use cuwhy_format::layout::{CONSOLE, PHASE};
use cuwhy_format::ledger::Activity;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// How many events are held back for a wait to place their work.
const MOST_HELD: usize = 1 << 15;
/// Work can start this far into the call that submits it.
const SUBMISSION: Nanos = Nanos::micros(5);
/// A wait for work that is over returns sooner.
const BLOCKED: Nanos = Nanos::micros(50);
const LEAD_IN: Nanos = Nanos::millis(20);

#[derive(Clone, Copy)]
pub enum What<'a> {
    Call(&'a Function),
    /// A write that blocked, and its descriptor.
    Console(u16),
    /// An NVTX range.
    Phase(&'a str),
}

/// A kernel in one shape, or a graph.
pub struct Work {
    /// Tells it from the process's others.
    pub id: u32,
    pub name: String,
    pub shape: Option<Shape>,
    mean: Option<Nanos>,
}

pub struct Event<'a> {
    pub span: Range<Nanos>,
    pub thread: u64,
    pub what: What<'a>,
    /// `None` for start-up, and for a span that encloses other events.
    pub activity: Option<Activity>,
    pub queue: Option<Queue>,
    pub work: Option<&'a Work>,
    /// Whether the work went into a graph, and did not run.
    pub is_captured: bool,
    pub direction: Option<Direction>,
    pub bytes: Option<Bytes>,
    pub status: u32,
    /// An estimate.
    pub on_gpu: Option<Range<Nanos>>,
}

impl<'a> Event<'a> {
    pub fn name(&self) -> &'a str {
        match self.what {
            What::Call(function) => &function.name,
            What::Console(1) => "write to stdout",
            What::Console(_) => "write to stderr",
            What::Phase(name) => name,
        }
    }
}

struct Replay<'a> {
    process: &'a Process,
    names: &'a Definitions,
    clock: Clock,
    work: FxHashMap<u32, Work>,
}

fn work(process: &Process, names: &Definitions) -> FxHashMap<u32, Work> {
    let timed = process.launches.iter().filter_map(|it| Some((it, it.gpu?.total.per(it.count))));
    let means: BTreeMap<_, _> =
        timed.map(|(it, mean)| ((it.target.clone(), it.shape, it.device), mean)).collect();
    let describe = |id: u32| {
        let (target, launch) = (names.target(id, 0), names.launches.get(&id));
        let name = match &target {
            Target::Kernel(name) => name.as_deref().map_or("(other)".into(), demangle::kernel),
            Target::Graph(number) => format!("graph {number}"),
        };
        let shape = launch.and_then(|it| it.shape);
        let device = launch.and_then(|it| names.queues.get(&it.queue)?.device);
        (id, Work { id, name, shape, mean: means.get(&(target, shape, device)).copied() })
    };
    names.launches.keys().copied().chain([0]).map(describe).collect()
}

impl Replay<'_> {
    fn gpu_time(&self, step: &Step) -> Option<Nanos> {
        if let Detail::Launched(launch) = step.event.detail {
            return self.work.get(&launch)?.mean;
        }
        let is_fill = step.kind == Kind::Fill;
        let is_transfer = is_fill || matches!(step.kind, Kind::Copy(_));
        let (route, bytes) = step.event.detail.transfer().filter(|_| is_transfer)?;
        let mut all = self.process.transfers.iter();
        let alike = all.find(|it| (it.is_fill, it.route) == (is_fill, route))?;
        let (by_size, by_count) =
            (Bytes(bytes).share_of(alike.bytes), Count(1).share_of(alike.count));
        Some(alike.gpu?.total.times(if route.is_large { by_size } else { by_count }))
    }

    /// Returns whether all the work so far has been placed for good.
    fn place(&self, step: &Step, number: usize, placement: &mut Placement) -> bool {
        let (event, ticks) = (step.event, |time| self.clock.ticks_in(time));
        if let Some(time) = self.gpu_time(step) {
            let ready = event.start + event.ticks.min(ticks(SUBMISSION));
            placement.submit(number, event.queue, ready, ticks(time).min(1 << 46));
        }
        let (end, has_blocked) = (step.end(), event.ticks >= ticks(BLOCKED));
        let context = |queue| self.names.queues.get(&queue).map(|it| it.context);
        let is_download =
            event.detail.transfer().is_some_and(|(it, _)| it.direction == Direction::ToHost);
        let blocks = || {
            self.names.functions.get(&event.function).is_some_and(|it| !it.name.contains("Async"))
        };
        match step.kind {
            _ if matches!(event.detail, Detail::Failed(_)) => return false,
            Kind::WaitDevice => {
                let own = context(event.queue);
                placement.finish(|queue| own.is_none() || context(queue) == own, end, has_blocked);
            }
            Kind::WaitStream => placement.finish(|queue| queue == event.queue, end, has_blocked),
            Kind::Copy(_) if is_download && blocks() => {
                placement.finish(|queue| queue == event.queue, end, has_blocked);
            }
            Kind::WaitEvent => placement.finish_event(number, &(event.start..end), has_blocked),
            _ => return false,
        }
        placement.is_settled()
    }

    fn resolve(&self, step: &Step, on_gpu: Option<Range<u64>>) -> Option<Event<'_>> {
        let (event, detail) = (step.event, step.event.detail);
        let moments = |span: Range<u64>| {
            self.clock.after_anchor(span.start)..self.clock.after_anchor(span.end)
        };
        let is_copy = matches!(step.kind, Kind::Copy(_));
        Some(Event {
            span: moments(event.start..step.end()),
            thread: step.thread,
            what: match event.function {
                CONSOLE => What::Console(event.queue),
                PHASE => {
                    What::Phase(self.names.labels.get(&detail.row().1).map_or("(other)", |it| it))
                }
                function => What::Call(self.names.functions.get(&function)?),
            },
            activity: step.activity,
            queue: self
                .names
                .queues
                .get(&event.queue)
                .copied()
                .filter(|_| event.function != CONSOLE),
            work: match detail {
                Detail::Launched(launch) | Detail::Captured(launch) => self.work.get(&launch),
                _ => None,
            },
            is_captured: matches!(detail, Detail::Captured(_)),
            direction: detail.transfer().filter(|_| is_copy).map(|(route, _)| route.direction),
            bytes: detail.transfer().map(|(_, bytes)| Bytes(bytes)),
            status: if let Detail::Failed(status) = detail { status } else { 0 },
            on_gpu: on_gpu.map(moments),
        })
    }
}

/// In the order of their ends. With `around`, only those whose call or work touches one of its spans.
pub fn events(
    process: &Process,
    around: Option<&[Range<Nanos>]>,
    mut visit: impl FnMut(&Event),
) -> Result<()> {
    let origin = &process.origin;
    let file = super::open_process(&origin.path)?;
    let mut blocks = Blocks::open(&file)?;
    let (clock, names) = (blocks.clock, Definitions::read(&mut blocks, origin.is_redacted)?);
    let replay = Replay { process, names: &names, clock, work: work(process, &names) };
    let part = Window::new(origin.range.as_ref(), &names, &clock, &(0..origin.last_ticks));
    let ticks = |span: &Range<Nanos>| clock.ticks_at(span.start)..clock.ticks_at(span.end);
    let around = around.map(|spans| Spans::new(spans.iter().map(ticks).collect()));
    let until = if process.state == State::Running { origin.last_ticks } else { u64::MAX };
    let mut events = Events::new(&mut blocks, &names, until)?;
    part.as_ref().inspect(|part| events.narrow(&part.onward()));
    if let Some(around) = around.as_ref().filter(|_| process.phases.is_empty()) {
        // Work that was submitted earlier may run then.
        let with_lead_in =
            |span: &Range<u64>| span.start.saturating_sub(clock.ticks_in(LEAD_IN))..span.end;
        events.narrow(&Spans::new(around.0.iter().map(with_lead_in).collect()));
    }

    let (mut held, mut placement) = (Vec::new(), Placement::default());
    let mut release = |held: &mut Vec<Step>, placement: &mut Placement| {
        placement.settle();
        for (number, step) in held.drain(..).enumerate() {
            let on_gpu = placement.spans.remove(&number);
            let end = on_gpu.as_ref().map_or(0, |it| it.end).max(step.end() + 1);
            if around.as_ref().is_none_or(|it| it.overlap(&(step.event.start..end)) > 0) {
                replay.resolve(&step, on_gpu).inspect(&mut visit);
            }
        }
    };
    events.walk_in_order(|step| {
        if part.as_ref().is_none_or(|part| part.spans.contains(step.event.start)) {
            let is_settled = replay.place(&step, held.len(), &mut placement);
            held.push(step);
            if is_settled || held.len() == MOST_HELD {
                release(&mut held, &mut placement);
            }
        }
    });
    release(&mut held, &mut placement);
    Ok(())
}
