//! The report for a terminal: the answer first, and the rest on the same screen.

use super::Page;
use super::plain::{cut, plain};
use super::screen::{Screen, Tone};
use crate::prove::CURABLE;
use crate::report::{Extent, Finding, GpuFigures, Report};
use crate::rules::Severity;
use crate::sites::demangle::short;
use crate::sites::{Site, file_name};
use crate::trace::model::State;
use crate::trace::run_record::Exit;
use crate::units::{Count, Nanos, percent};
use cuwhy_format::definition::Area;
use cuwhy_format::ledger::Activity;
use std::cmp::Reverse;

const MOST_FINDINGS: usize = 4;
const ROWS: usize = 3;
const COMMAND_WIDTH: usize = 40;
const UNKNOWN: &str = "-";

pub fn render(report: &Report, page: &Page) -> String {
    let mut screen = Screen::new(page);
    screen.say("cuwhy: ", &headline(report));
    if report.simulated {
        screen.say("       ", "This ran on cuwhy's simulated driver, not on a GPU.");
    }
    screen.skip();
    if report.findings.iter().all(|finding| finding.severity == Severity::Note) {
        let is_blind = report.calls.is_empty();
        if is_blind {
            screen.say("", "Nothing could be judged.");
        } else {
            screen.stress(Tone::Good, "", "No problems found.");
        }
        screen.skip();
    }
    for (index, finding) in report.findings.iter().take(MOST_FINDINGS).enumerate() {
        show_finding(&mut screen, index + 1, finding, report);
    }
    if let Some(more) = report.findings.len().checked_sub(MOST_FINDINGS).filter(|more| *more > 0) {
        screen.say("", &format!("...and {more} more, in --format json."));
        screen.skip();
    }
    if !report.processes.is_empty() {
        show_time(&mut screen, report);
        show_tables(&mut screen, report);
        screen.skip();
    }
    screen.say("", &footer(report));
    screen
        .lines
        .extend(page.trace.map(|trace| format!("Trace: {}", plain(&trace.to_string_lossy()))));
    screen.lines.join("\n")
}

fn headline(report: &Report) -> String {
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
    if report.processes.len() > 1 {
        line += &format!(", {} processes", report.processes.len());
    }
    if let Some(name) = report.devices.first().and_then(|device| device.name.as_ref()) {
        let count =
            report.devices.iter().filter(|device| device.name.as_ref() == Some(name)).count();
        line += &if count == 1 { format!(", {name}") } else { format!(", {count} x {name}") };
    }
    line
}

fn show_finding(screen: &mut Screen, number: usize, finding: &Finding, report: &Report) {
    let processes = report.processes.len();
    let (tone, label) = match finding.severity {
        Severity::Error => (Tone::Error, ""),
        Severity::Warning => (Tone::Warning, ""),
        Severity::Note => (Tone::Plain, "Note: "),
    };
    screen.stress(
        tone,
        &format!("{number}. "),
        &format!("{label}{}  [{}]", finding.summary, finding.id),
    );
    for detail in &finding.details {
        screen.say("   ", &cut(detail, 400));
    }
    let who = match finding.pids.as_slice() {
        _ if processes < 2 => None,
        [pid] => Some(format!("in process {pid}")),
        pids => Some(format!("in {} of {processes} processes", pids.len())),
    };
    let sites = match (finding.since.as_ref().map(place), finding.site.as_ref().map(place)) {
        (Some(from), Some(to)) if from == to => Some(format!("within {to}")),
        (Some(from), Some(to)) => Some(format!("between {from} and {to}")),
        (Some(from), None) => Some(format!("after {from}")),
        (None, to) => to
            .map(|to| format!("{} {to}", if finding.id == "host-bound" { "before" } else { "at" })),
    };
    let place: Vec<_> = sites.into_iter().chain(who).collect();
    if !place.is_empty() {
        screen.say("   ", &place.join(", "));
    }
    screen.say("   ", &finding.fix);
    if finding.severity != Severity::Note && CURABLE.contains(&finding.id) {
        screen.say("   ", "To measure the gain, put `cuwhy prove --` in front of the command.");
    }
    screen.skip();
}

fn place(site: &Site) -> String {
    let position = match (&site.file, site.line) {
        (Some(file), Some(line)) => format!("{}:{line}", file_name(file)),
        _ => format!("{}+{:#x}", file_name(&site.module), site.offset),
    };
    match &site.function {
        Some(function) => format!("{}, {position}", cut(&short(function), 80)),
        None => position,
    }
}

pub(super) fn name(activity: Activity) -> &'static str {
    match activity {
        Activity::OwnCode => "own code",
        Activity::Console => "console",
        Activity::Launch => "launches",
        Activity::Copy => "copies",
        Activity::Wait => "waiting for the GPU",
        Activity::Memory => "allocations",
        Activity::Query => "queries",
        Activity::Setup => "set-up",
        Activity::Graphics => "OpenGL",
        Activity::OtherCalls => "other calls",
    }
}

fn show_time(screen: &mut Screen, report: &Report) {
    let total: Nanos = report.time_ns.values().copied().sum();
    let mut parts: Vec<_> =
        report.time_ns.iter().filter(|(_, time)| time.share_of(total) >= 0.005).collect();
    parts.sort_by_key(|(_, time)| Reverse(**time));
    let part = |(activity, time): &(&Activity, &Nanos)| {
        format!("{} {}", name(**activity), percent(time.share_of(total)))
    };
    if !parts.is_empty() {
        screen
            .say("Where the time went   ", &parts.iter().map(part).collect::<Vec<_>>().join(" | "));
    }
    if let Some(([least, most], working)) = report.gpu_idle_ns.zip(report.working_ns) {
        let [least, most] =
            [least, most].map(|idle| format!("{:.0}", idle.share_of(working) * 100.0));
        let range = if least == most { least } else { format!("{least} to {most}") };
        screen.say("GPU idle              ", &format!("{range}% of working time"));
    }
    if let Some(frames) = &report.frames {
        let mut line = format!(
            "{} (by {}): median {}, 99th percentile {}",
            frames.count,
            cut(&short(&frames.marker), COMMAND_WIDTH),
            frames.p50_ns,
            frames.p99_ns
        );
        if let Some(worst) = frames.worst.first() {
            line += &format!(", worst {}", worst.duration_ns);
            line.extend(worst.causes.first().map(|cause| format!(" ({})", name(cause.activity))));
        }
        screen.say("Frames                ", &line);
    }
    let in_flight = report.processes.iter().flat_map(|process| &process.in_flight);
    for call in in_flight.take(ROWS) {
        let elapsed = call.elapsed_ns.map(|elapsed| format!(" for {elapsed}")).unwrap_or_default();
        screen.say(
            "Unfinished call       ",
            &format!("{} on thread {}{elapsed}", call.call, call.thread),
        );
    }
}

fn time(time: Option<Nanos>, is_estimate: bool) -> String {
    time.map_or(UNKNOWN.into(), |time| format!("{}{time}", if is_estimate { "~" } else { "" }))
}

fn gpu_time(figures: &GpuFigures) -> String {
    time(figures.gpu_ns, figures.gpu_range_ns.is_some())
}

fn show_tables(screen: &mut Screen, report: &Report) {
    let kernels = report.kernels.iter().map(|kernel| {
        let launches = match kernel.replayed {
            Count::ZERO => kernel.launches.to_string(),
            replayed => format!("{} + {replayed} in graphs", kernel.launches),
        };
        let occupancy = kernel.facts.occupancy.map_or(UNKNOWN.into(), percent);
        [
            short(&kernel.name),
            launches,
            gpu_time(&kernel.gpu),
            kernel.host_ns.to_string(),
            occupancy,
        ]
    });
    let mut graphs: Vec<_> = report.graphs.iter().zip(1..).collect();
    graphs.sort_by_key(|(graph, _)| Reverse(graph.gpu.gpu_ns));
    let graphs = graphs.into_iter().map(|(graph, number)| {
        let size = graph
            .kernels
            .map(|it| format!(" of {}", it.of("kernel", "kernels")))
            .unwrap_or_default();
        [
            format!("graph {number}{size}"),
            graph.launches.to_string(),
            gpu_time(&graph.gpu),
            graph.host_ns.to_string(),
            String::new(),
        ]
    });
    let header = ["Kernel", "launches", "GPU time", "host time", "occupancy"];
    screen.table(header, graphs.take(ROWS - 1).chain(kernels.take(ROWS)));
    let phases = report
        .phases
        .iter()
        .flatten()
        .map(|it| [it.name.clone(), it.count.to_string(), it.total_ns.to_string()]);
    screen.table(["Phase", "count", "total"], phases.take(ROWS));
    let calls =
        report.calls.iter().filter(|call| call.outermost_ns != Some(Nanos::ZERO)).map(|call| {
            let is_estimate = call.total_range_ns.is_some();
            let [total, median] =
                [call.total_ns, call.p50_ns].map(|value| time(value, is_estimate));
            [call.name.clone(), call.count.to_string(), total, median, time(call.max_ns, false)]
        });
    screen.table(["Call", "count", "total", "median", "longest"], calls.take(ROWS));
    let failures = report.failures.iter().filter(|failure| !failure.benign).map(|failure| {
        let status = failure.status_name.map_or(failure.status.to_string(), Into::into);
        [failure.call.clone(), status, failure.count.to_string()]
    });
    screen.table(["Failed call", "status", "count"], failures.take(ROWS));
}

fn footer(report: &Report) -> String {
    let mut gaps: Vec<String> = Vec::new();
    for coverage in report.coverage.iter().filter(|coverage| coverage.state != Extent::Full) {
        let area = match coverage.area {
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
        };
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
