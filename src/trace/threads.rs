//! Turns a slot's ledger into a thread's account of its time.

use super::blocks::Clock;
use super::model::{Mark, Process, Spent, Thread};
use crate::units::{Count, Nanos};
use cuwhy_format::layout::Slot;
use cuwhy_format::ledger::{self, Activity};
use std::cmp::Reverse;

/// Launches that average longer than this are waiting for room in a full queue.
const BLOCKED_LAUNCH: Nanos = Nanos::micros(20);

fn spent(ticks: &ledger::Spent, clock: &Clock) -> Spent {
    Spent::from_fn(|activity| clock.duration(ticks[activity as usize].get()))
}

pub fn mark(mark: &ledger::Mark, clock: &Clock) -> Option<Mark> {
    let (ticks, ledger) = (mark.ticks.get(), &mark.ledger);
    (ticks != 0).then(|| Mark {
        at: clock.moment(ticks),
        spent: spent(&ledger.spent, clock),
        submissions: Count(ledger.submissions.get()),
    })
}

/// A thread, and the stretch at its end that no wait has passed judgement on.
pub struct Unsettled {
    pub thread: Thread,
    open: Spent,
    unawaited: Count,
}

pub fn read(slot: &Slot, clock: &Clock) -> Unsettled {
    let ledger = &slot.ledger;
    let [total, idle, starved, settled] =
        [&ledger.spent, &ledger.idle, &ledger.starved, &ledger.settled]
            .map(|ticks| spent(ticks, clock));
    let rest = Spent::from_fn(|activity| total[activity] - settled[activity]);
    let (drained, open) =
        if ledger.busy.get() == 0 { (rest, Spent::default()) } else { (Spent::default(), rest) };
    let idle = Spent::from_fn(|activity| (idle[activity] + drained[activity]).min(total[activity]));
    let (first, last) = (slot.first_ticks.get(), slot.last_ticks.get());
    let thread = Thread {
        id: slot.thread.get(),
        span: (first != 0).then(|| clock.moment(first)..clock.moment(last.max(first))),
        startup: clock.duration(ledger.startup.get()),
        spent: total,
        idle,
        exposed: Spent::from_fn(|activity| {
            (idle[activity] + starved[activity]).min(total[activity])
        }),
        submissions: Count(ledger.submissions.get()),
        waits: Count(ledger.waits.get()),
        behind_others: clock.duration(slot.behind_ticks.get()),
        prefers_stderr: (slot.console_ticks.get() > slot.behind_ticks.get())
            .then(|| slot.stderr_ticks.get() > slot.console_ticks.get() / 2),
        ..Thread::default()
    };
    Unsettled { thread, open, unawaited: Count(ledger.unawaited()) }
}

impl Unsettled {
    /// If nothing in the process waits for the GPU and the launches never block, the host alone
    /// sets the pace.
    pub fn settle(mut self, others_wait: bool) -> Thread {
        let is_held_back = self.open[Activity::Launch].per(self.unawaited) > BLOCKED_LAUNCH;
        if !others_wait && !is_held_back {
            let exposed = self.thread.exposed;
            self.thread.exposed =
                Spent::from_fn(|activity| exposed[activity] + self.open[activity]);
        } else if !is_held_back {
            self.thread.unjudged = self.open;
        }
        self.thread
    }
}

/// On a shared GPU, a thread loses nothing while another thread's work keeps it busy.
pub fn discount_shared_gpu(process: &mut Process) {
    if process.devices.len() != 1 {
        return;
    }
    let working = process.working();
    let submitters = process.threads.iter().filter(|(_, thread)| thread.submissions.0 > 0);
    let mut waits: Vec<_> =
        submitters.map(|(slot, thread)| (*slot, thread.spent[Activity::Wait])).collect();
    waits.sort_by_key(|(_, wait)| Reverse(*wait));
    for (slot, thread) in &mut process.threads {
        let Some((_, busy)) = waits.iter().find(|(other, _)| other != slot) else { continue };
        let free = 1.0 - busy.share_of(working);
        thread.exposed = Spent::from_fn(|activity| thread.exposed[activity].times(free));
    }
}
