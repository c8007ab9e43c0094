//! A thread's account of its time.

use super::Stack;
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::definition::Function;
use cuwhy_format::ledger::Activity;
use std::ops::{Index, Range, Sub};
use std::sync::Arc;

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
    /// The end of that, even if a part of the run was asked for.
    pub last_call: Option<Nanos>,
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
    pub in_flight: Option<(Arc<Function>, Nanos)>,
    /// Where that function is mostly called from.
    pub in_flight_site: Option<Stack>,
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
    /// The same without the costliest place.
    pub lesser_work: Option<Gaps>,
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
    pub longest: Nanos,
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
