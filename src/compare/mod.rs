//! `cuwhy compare`: what differs between two runs, and which difference explains the time.
//!
//! Working time is the GPU's time and the host's. The change in the first is split among kernels and
//! copies, as far as the host waited for it. The rest is split among the host's calls and own code.

mod differences;
mod gpu;
mod host;

use crate::report::Report;
use crate::rules::Severity;
use crate::units::{Count, Delta, Nanos, percent};
pub use differences::Difference;
pub use gpu::KernelChange;
use serde::Serialize;
use std::cmp::Reverse;

const SCHEMA: u32 = 1;
/// A cause is worth naming from this share of the first run's time, and this much.
const LEAST_SHARE: f64 = 0.03;
const LEAST_DELTA: Nanos = Nanos::millis(5);
/// Findings whose cost comes before working time.
const AT_START: [&str; 2] = ["ptx-jit", "slow-setting"];

/// The causes that are not findings.
pub const OTHER_CAUSES: [&str; 8] = [
    "call-changed",
    "copies-changed",
    "ended-differently",
    "hardware",
    "kernel-code",
    "target-architecture",
    "unexplained",
    "work-changed",
];

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    /// Any difference is within the noise.
    Same,
    /// One run's calls failed or it was cut short, so it did not do the same work.
    Incomparable,
}

#[derive(Serialize)]
pub struct Cause {
    pub id: &'static str,
    pub summary: String,
    pub delta_ns: Delta,
    /// What to do about it, or to try next.
    pub next: Option<String>,
}

#[derive(Serialize)]
pub struct Side {
    pub command: Vec<String>,
    pub simulated: bool,
    pub working_ns: Nanos,
    pub frames: Option<Count>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub schema: u32,
    pub before: Side,
    pub after: Side,
    /// Whether the first run's times were scaled to the second's number of frames.
    pub per_frame: bool,
    /// The first run's time, so scaled.
    pub baseline_ns: Nanos,
    pub delta_ns: Delta,
    /// How far two such runs can differ with nothing changed.
    pub noise_ns: Nanos,
    pub verdict: Verdict,
    pub causes: Vec<Cause>,
    pub differences: Vec<Difference>,
    /// Whether more than one of the hardware, driver, toolkit, libraries and settings changed.
    pub several_changed: bool,
    pub kernels: Vec<KernelChange>,
    /// The two runs, for a view that shows them as well.
    #[serde(skip)]
    pub reports: Vec<Report>,
}

struct Pair<'a> {
    before: &'a Report,
    after: &'a Report,
    /// From the first run's length to the second's.
    scale: f64,
}

impl Pair<'_> {
    fn delta(&self, before: Nanos, after: Nanos) -> Delta {
        Delta::between(before.times(self.scale), after)
    }

    fn lost(&self, id: &str) -> [Option<Nanos>; 2] {
        [self.before, self.after].map(|report| report.finding(id).and_then(|it| it.lost_ns))
    }

    /// A finding that only one of the runs has, as a cause.
    fn finding_in_one(&self, id: &'static str, delta_ns: Delta) -> Option<Cause> {
        let (finding, which) = match (self.before.finding(id), self.after.finding(id)) {
            (None, Some(finding)) if delta_ns.0 > 0 => (finding, "after"),
            (Some(finding), None) if delta_ns.0 < 0 => (finding, "before"),
            _ => return None,
        };
        let next = (which == "after").then(|| finding.fix.clone());
        Some(Cause { id, summary: format!("Only {which}: {}", finding.summary), delta_ns, next })
    }

    /// A run that was cut short did not do the other's work, though its frames may look the same.
    fn ending(&self, delta_ns: Delta) -> Option<Cause> {
        let (before, after) = self.before.exit.zip(self.after.exit).unzip();
        let stuck = [Delta(1), Delta(-1)]
            .into_iter()
            .find_map(|way| self.finding_in_one("stuck-call", way));
        let ending =
            before.zip(after).filter(|(before, after)| before != after).map(|(before, after)| {
                Cause {
                    id: "ended-differently",
                    summary: format!(
                        "The first run ended with {before} and the second with {after}"
                    ),
                    delta_ns,
                    next: Some("Record two runs that end the same way.".into()),
                }
            });
        stuck.map(|cause| Cause { delta_ns, ..cause }).or(ending)
    }

    fn errors(&self, delta_ns: Delta, seems_faster: bool) -> Option<Cause> {
        let errors = |report: &'_ Report| {
            report.findings.iter().filter(|it| it.severity == Severity::Error).count()
        };
        let failed = |report: &Report| -> Count {
            report.failures.iter().filter(|it| !it.benign).map(|it| it.count).sum()
        };
        let (before, after) = (failed(self.before), failed(self.after));
        // The same failures in both, whether once or in each frame, leave the runs comparable.
        let is_alike = errors(self.before) == errors(self.after)
            && [before, before.times(self.scale)]
                .iter()
                .any(|it| (0.9..=1.1).contains(&after.share_of(*it)));
        let (report, which) = match () {
            () if is_alike && !seems_faster => return None,
            () if after.0 > 0 => (self.after, "second"),
            () => (self.before, "first"),
        };
        let error = report.findings.iter().find(|it| it.severity == Severity::Error)?;
        let summary = format!(
            "The {which} run did not do all of its work, so its time means nothing: {}",
            error.summary
        );
        Some(Cause { id: error.id, summary, delta_ns, next: Some(error.fix.clone()) })
    }
}

fn side(report: &Report) -> Side {
    Side {
        command: report.command.clone(),
        simulated: report.simulated,
        working_ns: report.working_ns.unwrap_or_default(),
        frames: report.frames.as_ref().map(|frames| frames.all),
    }
}

impl Comparison {
    pub fn new(before: &Report, after: &Report) -> Self {
        let (first, second) = (side(before), side(after));
        let frames =
            before.frames.as_ref().zip(after.frames.as_ref()).filter(|(a, b)| a.marker == b.marker);
        // More ranks share the frames out, and do not make the run longer.
        let is_alike = before.processes.len() == after.processes.len();
        let scale = frames.map_or(1.0, |(a, b)| {
            if is_alike { b.all.share_of(a.all) } else { b.count.share_of(a.count) }
        });
        let pair = Pair { before, after, scale };
        let baseline_ns = first.working_ns.times(scale);
        let working = Delta::between(baseline_ns, second.working_ns);
        let least = baseline_ns.min(second.working_ns).times(LEAST_SHARE).max(LEAST_DELTA);
        let noise_ns = host::noise(&pair).max(least);

        let kernels = gpu::kernels(&pair);
        let mut causes = host::split(&pair, gpu::causes(&pair, &kernels));
        causes.retain(|cause| cause.delta_ns.size() >= least && working.size() >= least);
        let rest = working - causes.iter().map(|cause| cause.delta_ns).sum();
        if rest.size() > noise_ns.max(working.size().times(0.15)) {
            let next = Some(differences::next_to_try(&pair));
            causes.push(Cause {
                id: "unexplained",
                summary: "Time that nothing recorded accounts for".into(),
                delta_ns: rest,
                next,
            });
        }
        let mut delta_ns = working;
        for id in AT_START {
            let [earlier, later] = pair.lost(id).map(Option::unwrap_or_default);
            let is_new = causes.iter().all(|cause| cause.id != id);
            let cause = pair
                .finding_in_one(id, Delta::between(earlier, later))
                .filter(|it| is_new && it.delta_ns.size() >= least);
            delta_ns = delta_ns + cause.as_ref().map_or(Delta(0), |it| it.delta_ns);
            causes.extend(cause);
        }
        causes.sort_by_key(|cause| Reverse(cause.delta_ns.size()));

        let error = pair
            .errors(delta_ns, delta_ns.0 < 0 && !causes.is_empty())
            .or_else(|| pair.ending(delta_ns));
        let verdict = match () {
            () if error.is_some() => Verdict::Incomparable,
            () if causes.is_empty() => Verdict::Same,
            () if delta_ns.0 > 0 => Verdict::Slower,
            () => Verdict::Faster,
        };
        let differences = differences::list(&pair);
        Self {
            schema: SCHEMA,
            before: first,
            after: second,
            per_frame: scale != 1.0,
            baseline_ns,
            delta_ns,
            noise_ns,
            verdict,
            causes: error.map_or(causes, |error| vec![error]),
            several_changed: differences::are_several(&differences),
            differences,
            kernels,
            reports: Vec::new(),
        }
    }

    /// Such as "2.5 times slower" or "12% faster".
    pub fn change(&self) -> String {
        let (before, after) = (self.baseline_ns, self.delta_ns.applied_to(self.baseline_ns));
        let (ratio, word) = if after > before {
            (after.share_of(before), "slower")
        } else {
            (before.share_of(after), "faster")
        };
        match ratio {
            ..2.0 => format!("{} {word}", percent(self.delta_ns.size().share_of(before))),
            _ => format!("{ratio:.1} times {word}"),
        }
    }
}
