//! The report: everything that a view shows, already computed. Its JSON is the public schema that
//! `docs/report.md` describes.

mod calls;
mod coverage;
pub mod excerpts;
mod kernels;
mod machine;
mod portion;
mod processes;
mod work;

use crate::launch::{Folder, Recorded};
use crate::rules::{self, Severity};
use crate::sites::{Site, Symbols};
use crate::trace::Selection;
use crate::trace::gpu_time::GpuTime;
use crate::trace::model::{self, Trace};
use crate::trace::run_record::Exit;
use crate::units::Nanos;
pub use calls::{Call, Console, Failure};
pub use coverage::{Coverage, Extent};
use cuwhy_format::api::Kind;
use cuwhy_format::ledger::Activity;
pub use kernels::{Facts, Graph, Kernel, ShapeCount};
pub use machine::{Device, Neighbour, Reading as GpuReading, System};
pub use portion::Portion;
pub use processes::Process;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
pub use work::{Copies, Frames, Named};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    pub schema: u32,
    pub simulated: bool,
    pub command: Vec<String>,
    pub exit: Option<Exit>,
    /// In a job, the rank that failed first.
    pub failed_rank: Option<u32>,
    pub wall_ns: Option<Nanos>,
    pub startup_ns: Option<Nanos>,
    pub working_ns: Option<Nanos>,
    pub warmup_ns: Option<Nanos>,
    pub idle_ns: Option<Nanos>,
    /// The least and the most of the working time in which the GPU had none of the program's work.
    pub gpu_idle_ns: Option<[Nanos; 2]>,
    /// Whether the figures are those of a part of the run.
    pub partial: bool,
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
    pub plans: Vec<Named>,
    pub gl_buffers: Vec<Named>,
    pub phases: Option<Vec<Named>>,
    pub frames: Option<Frames>,
    pub failures: Vec<Failure>,
    pub console: Vec<Console>,
    pub coverage: Vec<Coverage>,
    /// Whether any of the trace's files could not be read.
    #[serde(skip)]
    pub unreadable: bool,
    /// Only where a view draws them.
    #[serde(skip)]
    pub excerpts: Option<excerpts::Excerpts>,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub severity: Severity,
    pub summary: String,
    pub details: Vec<String>,
    pub evidence: serde_json::Value,
    pub lost_ns: Option<Nanos>,
    pub site: Option<Site>,
    /// For time between two sites, the first.
    pub since: Option<Site>,
    pub fix: String,
    /// How many processes have it.
    pub processes: usize,
    pub pids: Vec<u64>,
    pub ranks: BTreeSet<u32>,
}

impl Finding {
    fn new(finding: rules::Finding, trace: &Trace, symbols: &mut Symbols) -> Self {
        let all = &trace.processes;
        Self {
            id: finding.id,
            severity: finding.severity,
            summary: finding.summary,
            details: finding.details,
            evidence: finding.evidence,
            lost_ns: finding.lost,
            site: finding.stack.and_then(|stack| symbols.site(&stack)),
            since: finding.since.and_then(|stack| symbols.site(&stack)),
            fix: finding.fix,
            processes: finding.processes.len(),
            pids: finding.processes.iter().map(|index| all[*index].pid).collect(),
            ranks: finding.processes.iter().filter_map(|index| all[*index].info.rank).collect(),
        }
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct GpuFigures {
    pub gpu_ns: Option<Nanos>,
    pub gpu_timing: &'static str,
    /// Present when `gpu_ns` is an estimate.
    pub gpu_range_ns: Option<[Nanos; 2]>,
}

impl GpuFigures {
    fn of(time: Option<GpuTime>) -> Self {
        Self {
            gpu_ns: time.map(|it| it.total),
            gpu_timing: time.map_or("none", |it| if it.is_estimate { "sampled" } else { "exact" }),
            gpu_range_ns: time.filter(|it| it.is_estimate).map(|it| [it.low, it.high]),
        }
    }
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

/// The options of every command that reads a trace.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Reading {
    #[command(flatten)]
    pub selection: Selection,
    /// A folder of unstripped or debug files, for sites in stripped programs
    #[arg(long, value_name = "DIR", value_parser = crate::files::readable_folder)]
    pub symbols: Vec<PathBuf>,
    /// Leave out hosts, paths, arguments and GPU ids, for a bug report
    #[arg(long)]
    pub redact: bool,
}

impl Reading {
    pub fn trace(&self, path: &Path) -> anyhow::Result<Trace> {
        crate::trace::read(path, &self.selection, self.redact)
    }

    pub fn symbols_for(&self, trace: &Trace) -> Symbols {
        Symbols::new(trace.runs.names.clone(), self.symbols.clone(), trace.is_redacted)
    }
}

impl Report {
    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    pub fn read(path: &Path, reading: &Reading) -> anyhow::Result<Self> {
        let trace = reading.trace(path)?;
        Ok(Self::new(&trace, &mut reading.symbols_for(&trace)))
    }

    pub fn read_all(
        paths: &[&Path],
        reading: &Reading,
        read: fn(&Path, &Reading) -> anyhow::Result<Self>,
    ) -> anyhow::Result<Vec<Self>> {
        crate::parallel::map(paths, |path| read(path, reading)).into_iter().collect()
    }

    pub fn read_with_excerpts(path: &Path, reading: &Reading) -> anyhow::Result<Self> {
        let trace = reading.trace(path)?;
        let report = Self::new(&trace, &mut reading.symbols_for(&trace));
        Ok(Self { excerpts: excerpts::Excerpts::choose(&report, &trace)?, ..report })
    }

    /// Of a run that has just ended. Its sites' names are stored with it.
    pub fn of_run(run: Recorded, folder: &Folder, symbols: &[PathBuf]) -> anyhow::Result<Self> {
        let mut symbols = Symbols::new(Default::default(), symbols.into(), false);
        let report = Self::new(&run.trace(folder)?, &mut symbols);
        run.store(symbols.names, folder);
        Ok(report)
    }

    /// `symbols` gains the names that the report's sites needed.
    pub fn new(trace: &Trace, symbols: &mut Symbols) -> Self {
        let all = &trace.processes;
        let start = trace.life().map(|life| life.start);
        let first_work = all.iter().map(|process| process.active_span().start).min();
        let findings: Vec<_> =
            rules::apply(trace).into_iter().map(|it| Finding::new(it, trace, symbols)).collect();
        let kernels = kernels::kernels(all, |stack| symbols.site(stack));
        let calls = calls::calls(all, |stack| symbols.site(stack));
        let sites = findings.iter().map(|it| &it.site).chain(kernels.iter().map(|it| &it.site));
        let coverage = coverage::coverage(trace, sites.flatten());
        let is_part = all.iter().any(|process| process.is_part);
        // With a trace to show that there was none, no such time is 0 and not unknown.
        let time_in = |spans: fn(&model::Process) -> Vec<Range<Nanos>>| {
            (!all.is_empty()).then(|| union(all.iter().flat_map(spans)).unwrap_or_default())
        };
        let busiest = all.iter().max_by_key(|process| process.working());
        Self {
            schema: SCHEMA,
            simulated: all.iter().any(|process| process.simulated),
            command: trace
                .runs
                .all
                .first()
                .map(|run| &run.command)
                .or(all.first().map(|process| &process.info.command))
                .cloned()
                .unwrap_or_default(),
            exit: trace.runs.exit(),
            failed_rank: trace.runs.failure().and_then(|run| Some(run.member.as_ref()?.rank)),
            wall_ns: union(trace.lives().filter(|life| !life.is_empty())),
            startup_ns: first_work
                .filter(|_| !is_part)
                .zip(start)
                .map(|(work, start)| work - start),
            working_ns: time_in(|process| process.working_spans()),
            warmup_ns: time_in(|it| {
                it.warm_up
                    .iter()
                    .map(|span| span.start.max(it.active_span().start)..span.end)
                    .collect()
            }),
            idle_ns: time_in(|it| it.idle.clone()),
            gpu_idle_ns: busiest.and_then(|it| it.gpu_idle()).map(|idle| [idle.start, idle.end]),
            partial: is_part,
            recording_cost_ns: all.iter().map(|process| process.recording_cost).max(),
            findings,
            time_ns: processes::time_by_activity(all),
            system: machine::system(trace),
            devices: machine::devices(trace),
            processes: all
                .iter()
                .map(|process| processes::describe(process, trace, start.unwrap_or_default()))
                .collect(),
            calls,
            kernels,
            graphs: kernels::graphs(all),
            copies: work::copies(all),
            plans: work::labelled(all, |kind| matches!(kind, Kind::Plan(_))),
            gl_buffers: work::labelled(all, |kind| kind == Kind::RegisterBuffer),
            phases: Some(work::phases(all)).filter(|phases| !phases.is_empty()),
            frames: work::frames(all),
            failures: calls::failures(all),
            console: calls::console(all),
            coverage,
            unreadable: !trace.unreadable.is_empty(),
            excerpts: None,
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
