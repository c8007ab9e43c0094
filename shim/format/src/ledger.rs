//! Where one thread's time went, and whether the GPU had work meanwhile.
//!
//! Every figure is a running total. A [`Mark`] is a copy taken at one moment, so two marks bound
//! a time bucket, and buckets merge by dropping the mark between them.

use crate::Word;
use crate::api::Kind;
use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Between timed calls: the program's own code, and trivial queries that were not timed.
    OwnCode,
    Console,
    Launch,
    Copy,
    Wait,
    Memory,
    Query,
    Setup,
    Graphics,
    OtherCalls,
    /// Waiting for other ranks in MPI.
    Ranks,
}

impl Activity {
    pub const ALL: [Self; 11] = [
        Self::OwnCode,
        Self::Console,
        Self::Launch,
        Self::Copy,
        Self::Wait,
        Self::Memory,
        Self::Query,
        Self::Setup,
        Self::Graphics,
        Self::OtherCalls,
        Self::Ranks,
    ];

    #[inline]
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Launch(_) => Self::Launch,
            Kind::Copy(_) | Kind::Fill => Self::Copy,
            Kind::WaitDevice | Kind::WaitStream | Kind::WaitEvent | Kind::Poll => Self::Wait,
            Kind::Allocate(_) | Kind::Free(_) => Self::Memory,
            Kind::RegisterBuffer | Kind::Interop => Self::Graphics,
            Kind::WaitRanks => Self::Ranks,
            _ if kind.thing().is_some() => Self::Setup,
            Kind::Attribute | Kind::Property => Self::Query,
            _ => Self::OtherCalls,
        }
    }
}

/// Ticks for each [`Activity`].
pub type Spent = [Word; Activity::ALL.len()];

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Ledger {
    /// Launches, copies and fills that have been submitted.
    pub submissions: Word,
    pub spent: Spent,
    /// The part of `spent` with none of the thread's work on the GPU: from a wait that drained
    /// it to the next submission.
    pub idle: Spent,
    /// The part between a submission and a wait which showed that the GPU had caught up.
    pub starved: Spent,
    /// `spent` as it was when the last wait or first submission settled the above.
    pub settled: Spent,
    /// `submissions` as it was at the last wait.
    pub awaited: Word,
    pub waits: Word,
    /// Time in calls that started the driver or created a context. It is no part of `spent`.
    pub startup: Word,
    /// Not 0 while work may be on the GPU.
    pub busy: Word,
    /// Time in the thread's own code for which its CPU clock is known, and the part off the CPU.
    pub own_watched: Word,
    pub own_blocked: Word,
    /// The CPU time that the process's other threads have used.
    pub other_threads_cpu: Word,
    /// The process's device memory, as it was lately.
    pub device_bytes: Word,
}

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Mark {
    /// Written last; 0 while the mark is being replaced.
    pub ticks: Word,
    pub ledger: Ledger,
}

pub const MARKS: usize = 74;
const _: () = assert!(MARKS * size_of::<Mark>() <= crate::layout::BODY_BYTES);

impl Mark {
    pub fn set(&self, ticks: u64, ledger: &Ledger) {
        self.ticks.set(0);
        for (to, from) in self.ledger.words().zip(ledger.words()) {
            to.set(from.get());
        }
        self.ticks.publish(ticks);
    }
}

impl Ledger {
    pub fn unawaited(&self) -> u64 {
        self.submissions.get().saturating_sub(self.awaited.get())
    }

    fn words(&self) -> impl Iterator<Item = &Word> {
        let counts = [&self.submissions, &self.awaited, &self.waits, &self.startup, &self.busy];
        let readings =
            [&self.own_watched, &self.own_blocked, &self.other_threads_cpu, &self.device_bytes];
        let times = [&self.spent, &self.idle, &self.starved, &self.settled];
        times.into_iter().flatten().chain(counts).chain(readings)
    }
}

/// The durations that judging a wait needs, in ticks.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub microsecond: u64,
}

/// What a call that waits for the GPU was like.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub ticks: u64,
    /// How long it may take with nothing on the GPU, beyond a bare wait: a copy's own transfer.
    pub allowance: u64,
    /// Whether it is the last of a run of polls that found the GPU busy.
    pub has_polled: bool,
    /// Whether it waited for everything that the thread has submitted.
    pub drains: bool,
}

/// The thread's private side of the ledger: the stretch since the last wait.
#[derive(Debug, Default)]
pub struct Stretch {
    /// `spent` at the end of the latest launch.
    at_last_launch: [u64; Activity::ALL.len()],
}

/// A wait on an idle GPU takes this long, and more once the caches have gone cold.
const BARE_WAIT_US: u64 = 8;
const COLD_WAIT_US: u64 = 70;
/// Host work this soon after a launch overlaps the launch's own latency.
const LAUNCH_LATENCY_US: u64 = 10;
/// A backlog of this many submissions means that the GPU sets the pace, however long the stretch.
const DEEP_BACKLOG: u64 = 256;

impl Stretch {
    /// Notes a submission. The call's own time must already be in `spent`.
    #[inline]
    pub fn submit(&mut self, ledger: &Ledger) {
        ledger.submissions.add(1);
        if ledger.busy.get() == 0 {
            settle(ledger, Some(&ledger.idle), &snapshot(ledger));
            ledger.busy.set(1);
            self.note_launch(ledger);
        }
    }

    /// Notes that `spent` is now as it was at the end of the latest launch.
    #[inline]
    pub fn note_launch(&mut self, ledger: &Ledger) {
        self.at_last_launch = snapshot(ledger);
    }

    /// Notes a wait. The call's own time must not be in `spent` yet.
    pub fn wait(&mut self, ledger: &Ledger, wait: Wait, scale: Scale) {
        ledger.waits.add(1);
        if ledger.busy.get() == 0 {
            return;
        }
        let now = snapshot(ledger);
        let sum = |spent: &[u64]| spent.iter().fold(0, |sum: u64, ticks| sum.wrapping_add(*ticks));
        let settled = sum(&ledger.settled.each_ref().map(Word::get));
        let body = sum(&self.at_last_launch).saturating_sub(settled);
        let tail = sum(&now).saturating_sub(settled + body);
        let cold = (tail / 20).min(COLD_WAIT_US * scale.microsecond);
        let blocked = wait.has_polled
            || wait.ticks > BARE_WAIT_US * scale.microsecond + cold + wait.allowance;
        if !blocked && !wait.drains {
            // Some of the work was done already, which says nothing of the rest.
            return;
        }

        // If the wait blocked, the GPU worked from the last launch until now. It kept up with the
        // launches before that unless this backlog is large beside them.
        let backlog = if blocked { tail + wait.ticks } else { 0 };
        let pace = body / ledger.unawaited().max(1);
        let body_starved = backlog < (body / 10).min(pace.saturating_mul(DEEP_BACKLOG));
        let tail_starved = !blocked && tail > LAUNCH_LATENCY_US * scale.microsecond;
        if body > 0 {
            settle(ledger, body_starved.then_some(&ledger.starved), &self.at_last_launch);
        }
        settle(ledger, tail_starved.then_some(&ledger.starved), &now);
        self.at_last_launch = now;
        ledger.awaited.set(ledger.submissions.get());
        ledger.busy.set(u64::from(!wait.drains));
    }
}

#[inline]
fn snapshot(ledger: &Ledger) -> [u64; Activity::ALL.len()] {
    ledger.spent.each_ref().map(Word::get)
}

/// Books the time up to `until` in `account`, or nowhere if the GPU hid it.
#[inline]
fn settle(ledger: &Ledger, account: Option<&Spent>, until: &[u64; Activity::ALL.len()]) {
    for (index, settled) in ledger.settled.iter().enumerate() {
        if let Some(account) = account {
            account[index].add(until[index].saturating_sub(settled.get()));
        }
        settled.set(until[index]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Step {
        Launch,
        Print(u64),
        Wait(u64),
        WaitForOlderWork(u64),
    }
    use Step::*;

    /// The console microseconds that were idle and starved.
    fn exposed(steps: impl IntoIterator<Item = Step>) -> (u64, u64) {
        let (ledger, mut stretch) = (Ledger::default(), Stretch::default());
        let scale = Scale { microsecond: 1 };
        let console = Activity::Console as usize;
        for step in steps {
            match step {
                Launch => {
                    ledger.spent[Activity::Launch as usize].add(3);
                    stretch.submit(&ledger);
                    stretch.note_launch(&ledger);
                }
                Print(ticks) => ledger.spent[console].add(ticks),
                Wait(ticks) | WaitForOlderWork(ticks) => {
                    let drains = matches!(step, Wait(_));
                    stretch.wait(
                        &ledger,
                        super::Wait { ticks, allowance: 0, has_polled: false, drains },
                        scale,
                    );
                    ledger.spent[Activity::Wait as usize].add(ticks);
                }
            }
        }
        (ledger.idle[console].get(), ledger.starved[console].get())
    }

    #[test]
    fn time_after_a_wait_is_idle() {
        assert_eq!(exposed([Launch, Wait(400), Print(900), Launch, Wait(400)]), (900, 0));
    }

    #[test]
    fn time_behind_a_busy_gpu_is_hidden() {
        assert_eq!(exposed([Launch, Print(900), Wait(400)]), (0, 0));
        assert_eq!(exposed([Launch, Print(900), Launch, Wait(400)]), (0, 0));
    }

    #[test]
    fn time_before_a_needless_wait_starved_the_gpu() {
        assert_eq!(exposed([Launch, Print(900), Wait(25)]), (0, 900));
    }

    #[test]
    fn a_long_loop_is_judged_by_its_backlog() {
        let run = |last_wait| {
            exposed((0..10_000).flat_map(|_| [Launch, Print(100)]).chain([Launch, Wait(last_wait)]))
        };
        assert_eq!(run(400), (0, 1_000_000));
        assert_eq!(run(60_000), (0, 0));
    }

    #[test]
    fn a_pipeline_is_not_idle_after_waiting_for_its_older_frame() {
        let frame = |_| [Launch, WaitForOlderWork(5000), Print(900)];
        assert_eq!(exposed((0..10).flat_map(frame)), (0, 0));
    }
}
