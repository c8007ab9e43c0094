//! The sentences that every view of a report shares.

use crate::names::demangle::short;
use crate::names::{self, cut, file_name};
use crate::prove::CURABLE;
use crate::report::{Extent, Finding, GpuFigures, Report};
use crate::rules::Severity;
use crate::sites::Site;
use crate::trace::model::State;
use crate::trace::run_record::Exit;
use crate::units::{Nanos, percent, ranges};
use cuwhy_format::definition::Area;
use cuwhy_format::ledger::Activity;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub const COMMAND_WIDTH: usize = 40;
pub const UNKNOWN: &str = "-";
pub const NOT_OBSERVED: &str = "not observed";
pub const SIMULATED: &str = "This ran on cuwhy's simulated driver, not on a GPU.";

pub fn headline(report: &Report) -> String {
    let is_running = report.exit.is_none()
        && report.processes.iter().any(|process| process.state == State::Running);
    let mut line = cut(&report.command.join(" "), COMMAND_WIDTH);
    line.extend(
        report
            .wall_ns
            .map(|wall| format!(" {} {wall}", if is_running { "has run" } else { "ran" })),
    );
    if let Some(working) = report.working_ns {
        let is_notable = |time: &Nanos| time.share_of(working) >= 0.02;
        let parts = [
            (report.startup_ns, "start-up"),
            (report.warmup_ns.filter(is_notable), "warm-up"),
            (Some(working), if report.partial { "working in the part shown" } else { "working" }),
            (report.idle_ns.filter(is_notable), "idle"),
        ];
        let parts: Vec<_> =
            parts.iter().filter_map(|(time, name)| Some(format!("{} {name}", (*time)?))).collect();
        line += &format!(" ({})", parts.join(", "));
    }
    line.extend(report.exit.map(|exit| {
        format!(", {}{exit}", if matches!(exit, Exit::Signal(_)) { "killed by " } else { "" })
    }));
    line.extend(report.failed_rank.map(|rank| format!(" in rank {rank}")));
    let ranks: BTreeSet<_> = report.processes.iter().filter_map(|it| it.rank).collect();
    let hosts: BTreeSet<_> = report.processes.iter().map(|it| &it.host).collect();
    match (ranks.len(), report.processes.len()) {
        (ranks @ 2.., _) => line += &format!(", {ranks} ranks"),
        (_, processes @ 2..) => line += &format!(", {processes} processes"),
        _ => {}
    }
    line.extend((hosts.len() > 1).then(|| format!(" on {} hosts", hosts.len())));
    if let Some(name) = report.devices.first().and_then(|device| device.name.as_ref()) {
        let count =
            report.devices.iter().filter(|device| device.name.as_ref() == Some(name)).count();
        line += &if count == 1 { format!(", {name}") } else { format!(", {count} x {name}") };
    }
    line
}

pub fn place(site: &Site) -> String {
    let position = match (&site.file, site.line) {
        (Some(file), Some(line)) => format!("{}:{line}", file_name(file)),
        _ => format!("{}+{:#x}", file_name(&site.module), site.offset),
    };
    match &site.function {
        Some(function) => format!("{}, {position}", cut(&short(function), 80)),
        None => position,
    }
}

pub fn time(time: Option<Nanos>, is_estimate: bool) -> String {
    time.map_or(UNKNOWN.into(), |time| format!("{}{time}", if is_estimate { "~" } else { "" }))
}

pub fn gpu_time(figures: &GpuFigures) -> String {
    time(figures.gpu_ns, figures.gpu_range_ns.is_some())
}

/// With no error and no warning: whether that is good news, and the sentence for it.
pub fn all_clear(report: &Report) -> Option<(bool, &'static str)> {
    let is_good = !report.calls.is_empty();
    let text = if is_good { "No problems found." } else { "Nothing could be judged." };
    report.findings.iter().all(|it| it.severity == Severity::Note).then_some((is_good, text))
}

pub fn how_to_prove(finding: &Finding) -> Option<&'static str> {
    (finding.severity != Severity::Note && CURABLE.contains(&finding.id))
        .then_some("To measure the gain, put `cuwhy prove --` in front of the command.")
}

/// Such as "12 to 15%".
pub fn share_range(range: [Nanos; 2], whole: Nanos) -> String {
    let [least, most] = range.map(|part| format!("{:.0}", part.share_of(whole) * 100.0));
    if least == most { format!("{least}%") } else { format!("{least} to {most}%") }
}

/// As a share of the working time.
pub fn gpu_idle(report: &Report) -> Option<String> {
    Some(share_range(report.gpu_idle_ns?, report.working_ns?))
}

pub fn area(area: Area) -> &'static str {
    match area {
        Area::Processes => "processes",
        Area::Driver => "driver calls",
        Area::Runtime => "runtime calls",
        Area::Console => "console writes",
        Area::Totals => "calls",
        Area::Timeline => "timeline events",
        Area::GpuTime => "GPU time",
        Area::Machine => "the GPU's state and other users",
        Area::Sites => "source lines",
        Area::OtherGpuApis => "other GPU work",
    }
}

pub fn footer(report: &Report) -> String {
    let mut gaps: Vec<String> = Vec::new();
    for coverage in report.coverage.iter().filter(|coverage| coverage.state != Extent::Full) {
        let area = area(coverage.area);
        let why = coverage.why.as_deref().unwrap_or_default();
        if !report.processes.is_empty() {
            gaps.push(format!(
                "{}{area} ({why})",
                if coverage.state == Extent::Partial { "some " } else { "" }
            ));
        } else if coverage.area == Area::Processes {
            gaps.push(format!("everything ({why})"));
        }
    }
    let mut footer = format!(
        "Not observed: {}.",
        if gaps.is_empty() { "nothing".into() } else { gaps.join(", ") }
    );
    if let Some((cost, working)) =
        report.recording_cost_ns.zip(report.working_ns).filter(|(_, working)| working.0 > 0)
    {
        let share = percent(cost.share_of(working).clamp(f64::MIN_POSITIVE, 1.0));
        footer += &format!(
            "  Recording cost {}{share}.",
            if share.starts_with("under") { "" } else { "about " }
        );
    }
    footer
}

/// A finding's line, and which of all the processes have it.
pub fn whereabouts(finding: &Finding, all: usize) -> Option<String> {
    let ranks = || ranges(finding.ranks.iter().copied());
    let who = match (finding.ranks.len(), finding.pids.as_slice()) {
        _ if all < 2 => None,
        (1, _) => Some(format!("in rank {}", ranks())),
        (2.., _) => Some(format!("in ranks {}; the figures are the worst one's", ranks())),
        (_, [pid]) => Some(format!("in process {pid}")),
        (_, pids) => Some(format!("in {} of {all} processes", pids.len())),
    };
    let sites = match (finding.since.as_ref().map(place), finding.site.as_ref().map(place)) {
        (Some(from), Some(to)) if from == to => Some(format!("within {to}")),
        (Some(from), Some(to)) => Some(format!("between {from} and {to}")),
        (Some(from), None) => Some(format!("after {from}")),
        (None, to) => to
            .map(|to| format!("{} {to}", if finding.id == "host-bound" { "before" } else { "at" })),
    };
    let place: Vec<_> = sites.into_iter().chain(who).collect();
    (!place.is_empty()).then(|| place.join(", "))
}

/// An activity's part of the time.
pub struct Part {
    pub activity: Activity,
    pub time: Nanos,
    pub share: f64,
}

impl Part {
    /// Those of at least that share, the largest first.
    pub fn all(times: &BTreeMap<Activity, Nanos>, least: f64) -> Vec<Self> {
        let total: Nanos = times.values().copied().sum();
        let part =
            |(&activity, &time): (_, &Nanos)| Self { activity, time, share: time.share_of(total) };
        let mut parts: Vec<_> = times.iter().map(part).filter(|it| it.share >= least).collect();
        parts.sort_by_key(|it| Reverse(it.time));
        parts
    }

    pub fn text(&self) -> String {
        format!("{} {}", names::activity(self.activity), percent(self.share))
    }
}

/// Such as "console 80% | own code 20%".
pub fn shares(times: &BTreeMap<Activity, Nanos>) -> Option<String> {
    let parts: Vec<_> = Part::all(times, 0.005).iter().map(Part::text).collect();
    (!parts.is_empty()).then(|| parts.join(" | "))
}
