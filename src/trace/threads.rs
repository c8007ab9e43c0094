//! Turns a slot's ledger into a thread's account of its time.

use super::blocks::Clock;
use super::machine::overlap;
use super::model::{Mark, Process, Spent, Thread};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::layout::Slot;
use cuwhy_format::ledger::{self, Activity};
use std::cmp::Reverse;
use std::ops::Range;

/// A shorter one does not colour what is known of the CPU, and the mark after it may be late.
const LONG_WARM_UP: Nanos = Nanos::millis(10);
/// Launches that average longer than this are waiting for room in a full queue.
const BLOCKED_LAUNCH: Nanos = Nanos::micros(20);

fn spent(ticks: &ledger::Spent, clock: &Clock) -> Spent {
    Spent::from_fn(|activity| clock.duration(ticks[activity as usize].get()))
}

pub fn mark(mark: &ledger::Mark, clock: &Clock) -> Option<Mark> {
    Some(mark.ticks.get()).filter(|ticks| *ticks != 0).map(|at| totals(at, &mark.ledger, clock))
}

fn totals(ticks: u64, ledger: &ledger::Ledger, clock: &Clock) -> Mark {
    let [idle, starved] = [&ledger.idle, &ledger.starved].map(|ticks| spent(ticks, clock));
    Mark {
        at: clock.moment(ticks),
        spent: spent(&ledger.spent, clock),
        judged: spent(&ledger.settled, clock),
        exposed: Spent::from_fn(|activity| idle[activity] + starved[activity]),
        submissions: Count(ledger.submissions.get()),
        own_watched: clock.duration(ledger.own_watched.get()),
        own_blocked: clock.duration(ledger.own_blocked.get()),
        other_threads_cpu: clock.duration(ledger.other_threads_cpu.get()),
        device_bytes: Bytes(ledger.device_bytes.get()),
    }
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
    let rest = total - settled;
    let (drained, open) =
        if ledger.busy.get() == 0 { (rest, Spent::default()) } else { (Spent::default(), rest) };
    let idle = Spent::from_fn(|activity| (idle[activity] + drained[activity]).min(total[activity]));
    let (first, last) = (slot.first_ticks.get(), slot.last_ticks.get());
    let thread = Thread {
        id: slot.thread.get(),
        span: (first != 0).then(|| clock.moment(first)..clock.moment(last.max(first))),
        last_call: (last != 0).then(|| clock.moment(last)),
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
        last_mark: totals(last, ledger, clock),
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

/// Takes the warm-up and the idle stretches out of a thread's account.
pub fn leave_out(thread: &mut Thread, warm_up: Spent, warm_until: Nanos, idle: &[Range<Nanos>]) {
    let span = thread.span.clone().unwrap_or_default();
    let idle_from =
        |start: Nanos| -> Nanos { idle.iter().map(|it| overlap(it, &(start..span.end))).sum() };
    let mut skipped = warm_up;
    skipped.0[Activity::OwnCode as usize] += idle_from(span.start);
    for account in [&mut thread.spent, &mut thread.idle, &mut thread.exposed, &mut thread.unjudged]
    {
        *account = *account - skipped;
    }
    let warm = thread
        .marks
        .iter()
        .find(|mark| mark.at >= warm_until)
        .filter(|_| warm_up[Activity::OwnCode] > LONG_WARM_UP);
    let (from, to) = (warm.copied().unwrap_or_default(), thread.last_mark);
    let first = warm.or(thread.marks.first()).copied().unwrap_or(to);
    thread.other_threads_load =
        (to.other_threads_cpu - first.other_threads_cpu).share_of(to.at - first.at);
    let idle = idle_from(from.at.max(span.start));
    let watched = to.own_watched - from.own_watched - idle;
    thread.blocked_share = (watched.0 > 0)
        .then(|| (to.own_blocked - from.own_blocked - idle).share_of(watched).min(1.0));
}

/// The ledger judges by waits alone. Where the GPU's own times show it idle for longer than the
/// ledger's account and all the waits together, the rest fell in time that the ledger took as hidden.
pub fn credit_measured_idling(process: &mut Process) -> Option<()> {
    process.devices.iter().all(|device| !device.is_wddm).then_some(())?;
    let (idle, working) = (process.gpu_idle()?.start, process.working());
    for thread in process.threads.values_mut().filter(|thread| thread.waits.0 > 0) {
        let hidden = Spent::from_fn(|it| {
            if it == Activity::Wait { Nanos::ZERO } else { thread.spent[it] - thread.exposed[it] }
        });
        let share = (idle - (working - hidden.total())).share_of(hidden.total()).min(1.0);
        thread.exposed = Spent::from_fn(|it| thread.exposed[it] + hidden[it].times(share));
    }
    Some(())
}
