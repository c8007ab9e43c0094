//! The first walk of the timeline: what occurs, when it first did, and where the loop lies.

use super::by_slot::BySlot;
use super::definitions::Definitions;
use super::events::{Span, Step};
use cuwhy_format::api::{Kind, status};
use cuwhy_format::definition::Target;
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::ledger::Activity;
use cuwhy_format::row::{Class, RowKey};
use rustc_hash::FxHashMap;
use std::collections::HashMap;

pub const FEWEST_FRAMES: u64 = 5;
const LONGEST_EVENTS: usize = 10;
const MOST_SAMPLES: usize = 8192;
/// A warm-up, and what follows the loop, each hold at most this share of the events.
const OUTER_SHARE: f64 = 0.25;
/// Compiling for a graph tunes kernels in loops of its own, and may hold this share.
const COMPILING_SHARE: f64 = 0.6;
/// Launching and then waiting this often, or stalling on the console or a query, is a loop and no warm-up.
const LOOP_CYCLES: u64 = 50;

#[derive(Clone)]
pub struct Seen {
    pub count: u64,
    /// The waits among them before which their thread had submitted nothing since the last.
    pub repeats: u64,
    /// The thread's slot and its submissions so far, at the last wait.
    pub awaited: Option<(u64, u64)>,
    pub first: Span,
    /// The starts of the last few that were no repeats, oldest first.
    pub latest: [u64; FEWEST_FRAMES as usize],
    pub slot: u64,
}

impl Seen {
    pub fn note_latest(&mut self, start: u64) {
        // Each place takes what is due there once the start is in and the oldest is out.
        let before = self.latest;
        self.latest = std::array::from_fn(|index| {
            start.min(before.get(index + 1).copied().unwrap_or(u64::MAX)).max(before[index])
        });
    }
}

#[derive(Default)]
struct Feeder {
    submissions: u64,
    /// Whether it has launched since it last waited.
    is_launching: bool,
}

#[derive(Default)]
pub struct Survey {
    pub events: u64,
    pub span: Option<Span>,
    pub last_launch: Option<u64>,
    /// With their threads, longest first.
    pub longest: Vec<(Event, u64)>,
    /// By packed row key.
    pub seen: FxHashMap<u64, Seen>,
    /// When a call first returned a kernel's fault.
    pub fault: Option<u64>,
    /// By a pause's start, the time in it that threads which launch spent writing to the console.
    pub stalled_in_pauses: FxHashMap<u64, u64>,
    /// The starts of evenly spaced events, each with the weight of those since the one before.
    samples: Vec<(u64, u64)>,
    stride: u64,
    weight: u64,
    cycles: u64,
    loop_seen_at: Option<u64>,
    /// The slots that have submitted work or waited.
    feeders: BySlot<Feeder>,
    /// The end of the last wait that followed a launch.
    last_awaited: u64,
}

impl Survey {
    #[inline(always)]
    pub fn add(&mut self, step: &Step, names: &Definitions) {
        let (event, span) = (&step.event, step.event.start..step.end());
        self.events += 1;
        let whole = self.span.get_or_insert(span.clone());
        *whole = whole.start.min(span.start)..whole.end.max(span.end);
        let (count, repeats, awaited, latest) = Default::default();
        let new = || Seen { count, repeats, awaited, first: span.clone(), latest, slot: step.slot };
        let seen = self.seen.entry(step.key).or_insert_with(new);
        seen.count += 1;
        let (mut is_repeat, mut awaits_launch) = (false, false);
        if step.is_submission() || step.may_wait() {
            let feeder = self.feeders.get_or_default(step.slot);
            if step.is_submission() {
                feeder.submissions += 1;
            } else if feeder.submissions > 0 {
                let now = (step.slot, feeder.submissions);
                is_repeat = seen.awaited.replace(now) == Some(now);
            }
            awaits_launch = step.may_wait() && std::mem::take(&mut feeder.is_launching);
            feeder.is_launching |= step.is_launch();
        }
        if is_repeat {
            seen.repeats += 1;
        } else {
            seen.note_latest(span.start);
        }
        if span.start < seen.first.start {
            seen.first = span.clone();
        }
        if step.activity.is_none() && event.detail != Detail::Startup {
            return;
        }
        if self.longest.get(LONGEST_EVENTS - 1).is_none_or(|(least, _)| event.ticks > least.ticks) {
            let place = self.longest.partition_point(|(longer, _)| longer.ticks >= event.ticks);
            self.longest.insert(place, (*event, step.thread));
            self.longest.truncate(LONGEST_EVENTS);
        }
        match event.detail {
            Detail::Launched(_) => self.last_launch = self.last_launch.max(Some(span.end)),
            Detail::Failed(code) if status::is_sticky(code) => {
                self.fault = Some(self.fault.map_or(span.end, |earlier| earlier.min(span.end)));
            }
            _ => {}
        }
        if awaits_launch || matches!(step.activity, Some(Activity::Console | Activity::Query)) {
            self.count_cycle(step);
        }
        self.sample(step, names);
    }

    /// The pauses are in order.
    pub fn add_write(&mut self, step: &Step, pauses: &[Span]) {
        let start = step.event.start;
        let pause = pauses[..pauses.partition_point(|it| it.start <= start)].last();
        if let Some(pause) =
            pause.filter(|it| start < it.end && self.feeders.get(step.slot).is_some())
        {
            let stalled = self.stalled_in_pauses.entry(pause.start).or_default();
            *stalled = stalled.saturating_add(step.event.ticks);
        }
    }

    fn count_cycle(&mut self, step: &Step) {
        self.cycles += 1;
        self.last_awaited = self.last_awaited.max(if step.may_wait() { step.end() } else { 0 });
        if self.cycles == LOOP_CYCLES {
            self.loop_seen_at = Some(step.event.start);
        }
    }

    /// A graph weighs as much as its kernels, and a call that is no work weighs nothing.
    fn sample(&mut self, step: &Step, names: &Definitions) {
        self.weight += match (step.kind, step.event.detail) {
            (Kind::Launch(cuwhy_format::api::LaunchForm::Graph), Detail::Launched(launch)) => names
                .nodes(launch)
                .iter()
                .map(|(_, count)| u64::from(*count))
                .sum::<u64>()
                .clamp(1, 1 << 20),
            _ => u64::from(!matches!(step.activity, Some(Activity::OtherCalls | Activity::Ranks))),
        };
        if self.weight > self.stride {
            self.samples.push((step.event.start, std::mem::take(&mut self.weight)));
        }
        if self.samples.len() == MOST_SAMPLES {
            self.samples =
                self.samples.as_chunks().0.iter().map(|[a, b]| (b.0, a.1 + b.1)).collect();
            self.stride = self.stride * 2 + 1;
        }
    }

    /// The first launch of each kernel and graph.
    pub fn first_launches(&self, names: &Definitions) -> HashMap<Target, Span> {
        let mut firsts: HashMap<Target, Span> = HashMap::new();
        for (key, seen) in &self.seen {
            let key = RowKey::unpack(*key).filter(|key| key.class == Class::Launch);
            let Some(launch) = key.and_then(|key| names.launches.get(&key.subject)) else {
                continue;
            };
            let first = firsts.entry(launch.target).or_insert(seen.first.clone());
            if seen.first.start < first.start {
                *first = seen.first.clone();
            }
        }
        firsts
    }

    /// The end of the last launch, or of the wait for it.
    pub fn last_work(&self) -> Option<u64> {
        self.last_launch.map(|last| last.max(self.last_awaited))
    }

    /// From the end of the warm-up, in which kernels are met for the first time, to the wait for
    /// the last launch.
    pub fn main_loop(&mut self, names: &Definitions) -> Span {
        self.samples.sort_unstable();
        let all: u64 = self.samples.iter().map(|(_, weight)| weight).sum();
        let reached = |share: f64| {
            let mut weight = 0;
            let is_past = |(_, more): &&(u64, u64)| {
                weight += more;
                weight as f64 > all as f64 * share
            };
            self.samples.iter().find(is_past).map_or(0, |(start, _)| *start)
        };
        let (early, before_graphs, late) =
            (reached(OUTER_SHARE), reached(COMPILING_SHARE), reached(1.0 - OUTER_SHARE));
        let is_warm_up = |(target, first): &(Target, Span)| match target {
            Target::Graph(_) => first.start <= before_graphs,
            Target::Kernel(_) => {
                first.start <= early && self.loop_seen_at.is_none_or(|at| first.start < at)
            }
        };
        let firsts = self.first_launches(names).into_iter().filter(is_warm_up);
        let start = firsts.map(|(_, first)| first.end).max().unwrap_or(0);
        let end = self.last_work().filter(|end| *end >= late);
        start..end.unwrap_or(u64::MAX).max(start)
    }
}
