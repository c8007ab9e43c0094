//! One process under judgement: what has been found so far, and how much time is left to blame.

use super::{Finding, Severity};
use crate::sites::is_in;
use crate::trace::model::{Calls, Process, Share, Stack, Thread, Trace};
use crate::units::{Nanos, percent};
use cuwhy_format::ledger::Activity;

/// A loss is a warning from this share of its process's working time, and a note from the next.
pub const WARNING_SHARE: f64 = 0.05;
const NOTE_SHARE: f64 = 0.02;
/// In a very short run one slow call is a large share, and nobody would notice it.
pub const SMALLEST_LOSS: Nanos = Nanos::millis(10);
/// A cause of this many frames, each this many times the median and this much longer, is a warning.
const BAD_FRAMES: usize = 3;
const BAD_FRAME_RATIO: f64 = 2.0;
const BAD_FRAME_EXCESS: Nanos = Nanos::millis(15);

/// What a loss amounts to in its process.
pub struct Loss {
    pub time: Nanos,
    pub severity: Severity,
    /// Such as "7.3 s (80% of working time)".
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cuda,
    PyTorch,
    Python,
}

pub struct Case<'a> {
    pub trace: &'a Trace,
    pub process: &'a Process,
    pub working: Nanos,
    pub language: Language,
    /// A cure on the host saves no more than the time in which the GPU had nothing to do.
    idle_left: Nanos,
    pub findings: Vec<Finding>,
}

/// Calls inside the loop on the threads that feed the GPU.
#[derive(Default)]
pub struct Looped<'a> {
    pub all: Share,
    /// The most that any one thread lost to them.
    pub exposed: Nanos,
    /// Longest first.
    pub calls: Vec<&'a Calls>,
}

impl Looped<'_> {
    pub fn site(&self) -> Option<Stack> {
        self.calls.iter().find_map(|calls| calls.site.clone())
    }
}

impl<'a> Case<'a> {
    pub fn new(trace: &'a Trace, process: &'a Process) -> Self {
        let working = process.working();
        let lead = process.lead_thread().map(|(_, thread)| thread);
        let once = lead.map_or(Nanos::ZERO, |thread| thread.once[Activity::OwnCode]);
        // Where streams overlap, their kernels' times add up to more than the GPU was busy.
        let certain = lead.map_or(Nanos::ZERO, |thread| {
            [Activity::OwnCode, Activity::Console, Activity::Query]
                .map(|it| thread.idle[it])
                .into_iter()
                .sum()
        });
        let idle = process.gpu_time().map_or(working, |busy| (working - busy.total).max(certain));
        let stacks = || process.calls.iter().filter_map(|calls| calls.site.as_ref());
        let is_torch = |stack: &Stack| stack.frames.iter().any(|it| is_in(it, "torch"));
        let language = match process.is_python {
            true if stacks().any(is_torch) => Language::PyTorch,
            true => Language::Python,
            false => Language::Cuda,
        };
        Self { trace, process, working, language, idle_left: idle - once, findings: Vec::new() }
    }

    pub fn add(&mut self, finding: Finding) -> Option<()> {
        self.findings.push(finding);
        Some(())
    }

    /// Whether one of these has been found, and is more than a note.
    pub fn has(&self, ids: &[&str]) -> bool {
        self.findings.iter().any(|it| it.severity != Severity::Note && ids.contains(&it.id))
    }

    pub fn setting(&self, name: &str) -> Option<&'a str> {
        self.process.settings.get(name).map(String::as_str)
    }

    pub fn lead(&self) -> Option<&'a Thread> {
        self.process.lead_thread().map(|(_, thread)| thread)
    }

    /// The cure in the user's own terms.
    pub fn cure(&self, cuda: &str, pytorch: &str, python: &str) -> String {
        match self.language {
            Language::Cuda => cuda,
            Language::PyTorch => pytorch,
            Language::Python => python,
        }
        .into()
    }

    pub fn weigh(&self, time: Nanos) -> Option<Loss> {
        weigh(time, self.working, "working time")
    }

    /// For time that the GPU only seemed to be busy in.
    pub fn count_as_idle(&mut self, time: Nanos) {
        self.idle_left += time;
    }

    /// Weighs time on the host, and takes it from what later rules can claim.
    pub fn claim(&mut self, time: Nanos) -> Option<Loss> {
        let loss = self.weigh(time.min(self.idle_left))?;
        self.idle_left = self.idle_left - loss.time;
        Some(loss)
    }

    /// The same for all of an activity's loss, which matters too if it makes the worst frames.
    pub fn claim_in(&mut self, activity: Activity, time: Nanos) -> Option<Loss> {
        let spoilt = self.process.frames.as_ref().map_or(0, |frames| {
            let bad = frames.worst.iter().filter(|it| it.time > frames.p50.times(BAD_FRAME_RATIO));
            bad.filter(|it| {
                it.excess[activity] > (it.time - frames.p50).times(0.7).max(BAD_FRAME_EXCESS)
            })
            .count()
        });
        let loss = self.claim(time);
        let is_small = loss.as_ref().is_none_or(|loss| loss.severity == Severity::Note);
        if is_small && spoilt >= BAD_FRAMES && time >= BAD_FRAME_EXCESS.times(BAD_FRAMES as f64) {
            let text = format!(
                "{time} ({} of working time, and the worst frames)",
                percent(time.share_of(self.working))
            );
            return Some(Loss { time, severity: Severity::Warning, text });
        }
        loss
    }

    pub fn looped(&self, is_wanted: impl Fn(&Calls) -> bool) -> Looped<'a> {
        let mut looped = Looped::default();
        let wanted: Vec<_> = self
            .process
            .calls
            .iter()
            .filter(|it| !it.nested && it.looped.count.0 > 0 && is_wanted(it))
            .collect();
        for (slot, thread) in self.process.feeding_threads() {
            let mut exposed = Nanos::ZERO;
            for calls in wanted.iter().filter(|calls| calls.slot == Some(slot)) {
                looped.all.count += calls.looped.count;
                looped.all.time += calls.looped.time;
                looped.all.bytes += calls.looped.bytes;
                exposed +=
                    calls.looped.time.times(thread.exposure(Activity::of(calls.function.kind)));
                looped.calls.push(calls);
            }
            looped.exposed = looped.exposed.max(exposed);
        }
        looped.calls.sort_by_key(|calls| std::cmp::Reverse(calls.looped.time));
        looped
    }
}

pub fn weigh(time: Nanos, whole: Nanos, whole_name: &str) -> Option<Loss> {
    let share = time.share_of(whole).min(1.0);
    let severity = if share >= WARNING_SHARE { Severity::Warning } else { Severity::Note };
    let text = format!("{time} ({} of {whole_name})", percent(share));
    (time >= SMALLEST_LOSS && share >= NOTE_SHARE).then_some(Loss { time, severity, text })
}

impl Loss {
    /// A finding with this loss, whose summary ends in its size.
    pub fn finding(&self, id: &'static str, summary: &str) -> Finding {
        let summary = format!("{summary} {}", self.text);
        Finding {
            id,
            severity: self.severity,
            summary,
            lost: Some(self.time),
            ..Finding::default()
        }
    }
}
