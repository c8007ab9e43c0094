//! The report: everything that a view shows, already computed. Its JSON is the public schema that
//! `docs/report.md` describes.

mod calls;
mod coverage;
mod machine;
mod processes;
mod work;

use crate::rules::{self, Severity};
use crate::sites::{Site, Symbols};
use crate::trace::model::Trace;
use crate::trace::run_record::Exit;
use crate::units::Nanos;
pub use calls::{Call, Console, Failure};
pub use coverage::{Coverage, Extent};
use cuwhy_format::ledger::Activity;
pub use machine::{Device, System};
pub use processes::Process;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ops::Range;
pub use work::{Copies, Graph, Kernel};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    pub schema: u32,
    pub simulated: bool,
    pub command: Vec<String>,
    pub exit: Option<Exit>,
    pub wall_ns: Option<Nanos>,
    pub startup_ns: Option<Nanos>,
    pub working_ns: Option<Nanos>,
    /// An estimate.
    pub recording_cost_ns: Option<Nanos>,
    pub findings: Vec<Finding>,
    /// Where the time of each process's lead thread went.
    pub time_ns: BTreeMap<Activity, Nanos>,
    pub system: System,
    pub devices: Vec<Device>,
    pub processes: Vec<Process>,
    pub calls: Vec<Call>,
    pub kernels: Vec<Kernel>,
    pub graphs: Vec<Graph>,
    pub copies: Vec<Copies>,
    pub frames: Option<()>,
    pub failures: Vec<Failure>,
    pub console: Vec<Console>,
    pub coverage: Vec<Coverage>,
}

#[derive(Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub severity: Severity,
    pub summary: String,
    pub details: Vec<String>,
    pub evidence: serde_json::Value,
    pub lost_ns: Option<Nanos>,
    pub site: Option<Site>,
    pub fix: String,
    pub pids: Vec<u64>,
}

/// The time that at least one of the spans covers; `None` if there are none.
fn union(spans: impl Iterator<Item = Range<Nanos>>) -> Option<Nanos> {
    let mut spans: Vec<_> = spans.collect();
    spans.sort_by_key(|span| span.start);
    let extend = |(total, reached): (Nanos, Nanos), span: &Range<Nanos>| {
        (total + (span.end - span.start.max(reached)), reached.max(span.end))
    };
    (!spans.is_empty()).then(|| spans.iter().fold(Default::default(), extend).0)
}

impl Report {
    /// `symbols` gains the names that the report's sites needed.
    pub fn new(trace: &Trace, symbols: &mut Symbols) -> Self {
        let (all, run) = (&trace.processes, trace.run.as_ref());
        let run_span =
            run.and_then(|run| Some(run.start_unix_ns..run.start_unix_ns + run.wall_ns?));
        let lives = all.iter().map(|process| process.born..process.end);
        let start =
            run.map(|run| run.start_unix_ns).or(all.iter().map(|process| process.born).min());
        let first_work = all.iter().map(|process| process.working_span().start).min();
        let finding = |finding: rules::Finding| Finding {
            id: finding.id,
            severity: finding.severity,
            summary: finding.summary,
            details: finding.details,
            evidence: finding.evidence,
            lost_ns: finding.lost,
            site: finding.stack.and_then(|stack| symbols.site(&stack)),
            fix: finding.fix,
            pids: finding.pids,
        };
        let findings = rules::apply(trace).into_iter().map(finding).collect();
        Self {
            schema: SCHEMA,
            simulated: all.iter().any(|process| process.simulated),
            command: run
                .map(|run| &run.command)
                .or(all.first().map(|process| &process.info.command))
                .cloned()
                .unwrap_or_default(),
            exit: run.and_then(|run| run.exit),
            wall_ns: union(lives.chain(run_span)),
            startup_ns: first_work.zip(start).map(|(work, start)| work - start),
            working_ns: union(all.iter().map(|process| process.working_span())),
            recording_cost_ns: all.iter().map(|process| process.recording_cost).max(),
            findings,
            time_ns: processes::time_by_activity(all),
            system: machine::system(all),
            devices: machine::devices(all),
            processes: all.iter().map(|process| processes::describe(process, run)).collect(),
            calls: calls::calls(all),
            kernels: work::kernels(all),
            graphs: work::graphs(all),
            copies: work::copies(all),
            frames: None,
            failures: calls::failures(all),
            console: calls::console(all),
            coverage: coverage::coverage(trace),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_processes_are_counted_once() {
        let spans = [0..10, 5..8, 9..12, 20..21].map(|span| Nanos(span.start)..Nanos(span.end));
        assert_eq!(union(spans.into_iter()), Some(Nanos(13)));
        assert_eq!(union(std::iter::empty()), None);
    }
}
