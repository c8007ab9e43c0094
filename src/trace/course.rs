//! The second walk of the timeline: tells the loop from what happens once, and looks inside it.

use super::by_slot::BySlot;
use super::events::{Span, Spans, Step, length};
use super::tally::Tally;
use crate::units::Count;
use cuwhy_format::api::{Kind, Thing};
use cuwhy_format::event::{Detail, Route};
use cuwhy_format::layout::PAUSE_US;
use cuwhy_format::ledger::Activity;
use rustc_hash::FxHashMap;
use std::collections::HashMap;

/// A gap this long is the program's own work, and a shorter one is the cost of making a call.
const NATIVE_WORK_US: u64 = 25;
const PYTHON_WORK_US: u64 = 150;
const MOST_PAIRS: usize = 4096;
const MOST_SUSPECTS: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Repeats {
    pub count: u64,
    pub ticks: u64,
    pub longest: u64,
}

/// One thread inside the loop.
#[derive(Default)]
pub struct Pace {
    pub gap_ticks: u64,
    pub short_gap_ticks: u64,
    /// The long gaps, by the keys of the events before and after.
    pub long_gaps: FxHashMap<(u64, u64), Repeats>,
    /// Small copies that followed one like them with no launch between, with their waits.
    pub mergeable: FxHashMap<u64, Repeats>,
    /// The key of the latest small copy, and whether it was such a one.
    latest_copy: Option<(u64, bool)>,
    /// A long gap that may turn out to have been the compiling of a kernel.
    compiling: Option<Span>,
}

pub struct Course<'a> {
    pub main_loop: Span,
    idle: &'a Spans,
    /// Their starts, in order.
    first_launches: Vec<u64>,
    microsecond: u64,
    work_ticks: u64,
    /// When a fault showed, or never if a call is unfinished.
    suspect_until: Option<u64>,
    pub warm_up: Tally,
    /// By launch definition, those in the warm-up that it also waited for, and those it has not yet.
    pub warm_launches: HashMap<u32, Count>,
    unawaited: FxHashMap<u32, u64>,
    /// What follows the loop, and first launches inside it.
    pub once: Tally,
    /// Pauses inside the loop that ended in new code being loaded or launched.
    pub compiles: Vec<Span>,
    pub paces: BySlot<Pace>,
    /// The launches since the last wait that covered them and found no fault: when, the launch,
    /// its queue and its key.
    pub suspects: Vec<(u64, u32, u16, u64)>,
}

impl<'a> Course<'a> {
    pub fn new(
        main_loop: Span,
        idle: &'a Spans,
        mut first_launches: Vec<u64>,
        suspect_until: Option<u64>,
        microsecond: u64,
        is_python: bool,
    ) -> Self {
        first_launches.sort_unstable();
        let work_ticks = microsecond * if is_python { PYTHON_WORK_US } else { NATIVE_WORK_US };
        let (warm_up, warm_launches, unawaited, once, compiles, paces, suspects) =
            Default::default();
        Self {
            main_loop,
            idle,
            first_launches,
            microsecond,
            work_ticks,
            suspect_until,
            warm_up,
            warm_launches,
            unawaited,
            once,
            compiles,
            paces,
            suspects,
        }
    }

    #[inline]
    pub fn add(&mut self, step: &Step) {
        if self.suspect_until.is_some_and(|until| step.event.start < until) {
            self.follow_launches(step);
        }
        if step.event.start < self.main_loop.start {
            self.follow_warm_up(step);
        }
        let gap = step.gap();
        let is_long = length(&gap) >= self.work_ticks;
        let own = length(&gap) - if is_long { self.idle.overlap(&gap) } else { 0 };
        let outside = match step.event.start {
            start if start < self.main_loop.start => Some(&mut self.warm_up),
            start if start >= self.main_loop.end => Some(&mut self.once),
            _ => None,
        };
        match outside {
            Some(tally) => {
                tally.add_time(step.slot, Activity::OwnCode, own);
                tally.add(step, step.event.ticks);
            }
            None if step.activity.is_some() => self.add_to_loop(step, own),
            None => {}
        }
    }

    fn follow_warm_up(&mut self, step: &Step) {
        if let Detail::Launched(launch) = step.event.detail {
            *self.unawaited.entry(launch).or_default() += 1;
        } else if step.may_wait() {
            for (launch, count) in self.unawaited.drain() {
                *self.warm_launches.entry(launch).or_default() += Count(count);
            }
        }
    }

    #[inline(always)]
    fn add_to_loop(&mut self, step: &Step, own: u64) {
        let pace = self.paces.get_or_default(step.slot);
        // Most of the loop comes after the last of them.
        let is_first = step.is_launch()
            && self.first_launches.last() >= Some(&step.event.start)
            && self.first_launches.binary_search(&step.event.start).is_ok();
        if is_first {
            self.once.add(step, step.event.ticks);
        }
        if own >= PAUSE_US * self.microsecond {
            pace.compiling = Some(step.gap());
        } else if step.is_launch() && !is_first {
            pace.compiling = None;
        }
        let is_new_code = is_first || step.kind.thing() == Some((Thing::Module, true));
        if let Some(gap) = pace.compiling.take_if(|_| is_new_code) {
            let ticks = length(&gap) - self.idle.overlap(&gap);
            self.warm_up.add_time(step.slot, Activity::OwnCode, ticks);
            self.compiles.push(gap.clone());
            if gap == step.gap() {
                return;
            }
            pace.gap_ticks = pace.gap_ticks.saturating_sub(ticks);
        }
        pace.gap_ticks = pace.gap_ticks.saturating_add(own);
        if own < self.work_ticks {
            pace.short_gap_ticks += own;
        } else if let Some((before, _)) = step.previous {
            let pair = (before, step.key);
            if pace.long_gaps.len() < MOST_PAIRS || pace.long_gaps.contains_key(&pair) {
                pace.long_gaps.entry(pair).or_default().add(1, own);
            }
        }
        pace.follow_copies(step, if own < self.work_ticks { own } else { 0 });
    }

    fn follow_launches(&mut self, step: &Step) {
        let (start, queue) = (step.event.start, step.event.queue);
        match (step.event.detail, step.kind) {
            (Detail::Launched(launch), _) => {
                self.suspects.retain(|(_, other, ..)| *other != launch);
                self.suspects.push((start, launch, queue, step.key));
                if self.suspects.len() > MOST_SUSPECTS {
                    self.suspects.remove(0);
                }
            }
            (Detail::Failed(_), _) => {}
            (_, Kind::WaitDevice) => self.suspects.retain(|(at, ..)| *at > start),
            (_, Kind::WaitStream) => {
                self.suspects.retain(|(at, _, on, _)| *at > start || *on != queue)
            }
            _ => {}
        }
    }
}

impl Repeats {
    fn add(&mut self, count: u64, ticks: u64) {
        *self = Self {
            count: self.count + count,
            ticks: self.ticks.saturating_add(ticks),
            longest: self.longest.max(ticks),
        };
    }
}

impl Pace {
    #[inline(always)]
    fn follow_copies(&mut self, step: &Step, own: u64) {
        let ticks = step.event.ticks + own;
        match (step.kind, step.event.detail.transfer(), self.latest_copy) {
            (Kind::Copy(_), Some((Route { is_large: false, .. }, _)), latest) => {
                let follows = latest.is_some_and(|(key, _)| key == step.key);
                if follows {
                    self.mergeable.entry(step.key).or_default().add(1, ticks);
                }
                self.latest_copy = Some((step.key, follows));
            }
            (kind, _, Some((key, follows))) if kind.is_wait() => {
                if follows {
                    self.mergeable.entry(key).or_default().add(0, ticks);
                }
            }
            _ => self.latest_copy = None,
        }
    }
}
