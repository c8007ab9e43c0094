//! Totals over some of the timeline's events.

use super::blocks::Clock;
use super::events::Step;
use super::model::Spent;
use crate::units::Count;
use cuwhy_format::ledger::Activity;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    pub ticks: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Tally {
    /// By slot and packed row key.
    pub rows: FxHashMap<(u64, u64), Sum>,
    ticks: FxHashMap<u64, [u64; Activity::ALL.len()]>,
}

impl Tally {
    pub fn add_time(&mut self, slot: u64, activity: Activity, ticks: u64) {
        let total = &mut self.ticks.entry(slot).or_default()[activity as usize];
        *total = total.saturating_add(ticks);
    }

    /// `ticks` is the part of the event's time that counts.
    pub fn add(&mut self, step: &Step, ticks: u64) {
        let sum = self.rows.entry((step.slot, step.key)).or_default();
        sum.count += 1;
        sum.ticks = sum.ticks.saturating_add(ticks);
        sum.bytes = sum.bytes.saturating_add(step.event.detail.row().2);
        if let Some(activity) = step.activity {
            self.add_time(step.slot, activity, ticks);
        }
    }

    pub fn spent(&self, slot: u64, clock: &Clock) -> Spent {
        let ticks = self.ticks.get(&slot).copied().unwrap_or_default();
        Spent::from_fn(|activity| clock.duration(ticks[activity as usize]))
    }
}

/// A thread's launches, copies and fills, and its waits.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub submissions: Count,
    pub waits: Count,
}
