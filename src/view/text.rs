//! The report for a terminal: the answer first, and the rest on the same screen.

use super::Page;
use super::plain::{cut, plain, short_name};
use crate::report::{Extent, Finding, Report};
use crate::rules::Severity;
use crate::sites::{Site, file_name};
use crate::trace::model::State;
use crate::trace::run_record::Exit;
use crate::units::{Count, Nanos, percent};
use comfy_table::{CellAlignment, Table, presets};
use cuwhy_format::definition::Area;
use cuwhy_format::ledger::Activity;
use nix::sys::signal::Signal;
use std::cmp::Reverse;

const WIDTHS: std::ops::RangeInclusive<usize> = 50..=120;
const MOST_FINDINGS: usize = 5;
const ROWS: usize = 4;
const COMMAND_WIDTH: usize = 40;
const UNKNOWN: &str = "-";

struct Screen {
    width: usize,
    lines: Vec<String>,
}

impl Screen {
    /// Adds a paragraph, wrapped under its `indent`.
    fn say(&mut self, indent: &str, text: &str) {
        let (text, hanging) = (plain(text), " ".repeat(indent.len()));
        let options = textwrap::Options::new(self.width)
            .initial_indent(indent)
            .subsequent_indent(&hanging)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        self.lines.extend(textwrap::wrap(&text, options).into_iter().map(Into::into));
    }

    fn skip(&mut self) {
        self.lines.push(String::new());
    }

    /// Adds the first few rows. The first column is a name, and takes the room that is left.
    fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        let mut rows: Vec<_> = rows.take(ROWS).collect();
        if rows.is_empty() {
            return;
        }
        rows.insert(0, header.map(Into::into));
        let widest = |column: usize| {
            rows.iter().map(|row| row[column].chars().count() + 2).max().unwrap_or(0)
        };
        let room = self.width.saturating_sub((1..N).map(widest).sum()).max(16);
        let mut table = Table::new();
        table.load_preset(presets::NOTHING);
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| cut(cell, room))));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if index == 0 {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        self.skip();
        self.lines.extend(table.lines());
    }
}

pub fn render(report: &Report, page: &Page) -> String {
    let width = page.columns.unwrap_or(*WIDTHS.end()).clamp(*WIDTHS.start(), *WIDTHS.end());
    let mut screen = Screen { width, lines: Vec::new() };
    screen.say("cuwhy: ", &headline(report));
    if report.simulated {
        screen.say("       ", "This ran on cuwhy's simulated driver, not on a GPU.");
    }
    screen.skip();
    if report.findings.iter().all(|finding| finding.severity == Severity::Note) {
        let is_blind = report.processes.is_empty();
        screen.say("", if is_blind { "Nothing could be judged." } else { "No problems found." });
        screen.skip();
    }
    for (index, finding) in report.findings.iter().take(MOST_FINDINGS).enumerate() {
        show_finding(&mut screen, index + 1, finding, report.processes.len());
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
    if let (Some(startup), Some(working)) = (report.startup_ns, report.working_ns) {
        line += &format!(" ({startup} start-up, {working} working)");
    }
    line.extend(report.exit.map(|exit| match exit {
        Exit::Code(code) => format!(", exit {code}"),
        Exit::Signal(number) => {
            format!(
                ", killed by {}",
                Signal::try_from(number)
                    .map_or(format!("signal {number}"), |signal| signal.to_string())
            )
        }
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

fn show_finding(screen: &mut Screen, number: usize, finding: &Finding, processes: usize) {
    let label = if finding.severity == Severity::Note { "Note: " } else { "" };
    screen.say(&format!("{number}. "), &format!("{label}{}  [{}]", finding.summary, finding.id));
    for detail in &finding.details {
        screen.say("   ", &cut(detail, 400));
    }
    let who = match finding.pids.as_slice() {
        _ if processes < 2 => None,
        [pid] => Some(format!("in process {pid}")),
        pids => Some(format!("in {} of {processes} processes", pids.len())),
    };
    let place: Vec<_> = finding.site.as_ref().map(place).into_iter().chain(who).collect();
    if !place.is_empty() {
        screen.say("   ", &place.join(", "));
    }
    screen.say("   ", &finding.fix);
    screen.skip();
}

fn place(site: &Site) -> String {
    let position = match (&site.file, site.line) {
        (Some(file), Some(line)) => format!("{}:{line}", file_name(file)),
        _ => format!("{}+{:#x}", file_name(&site.module), site.offset),
    };
    match &site.function {
        Some(function) => format!("at {}, {position}", cut(&short_name(function), 80)),
        None => format!("at {position}"),
    }
}

fn show_time(screen: &mut Screen, report: &Report) {
    let total: Nanos = report.time_ns.values().copied().sum();
    let mut parts: Vec<_> =
        report.time_ns.iter().filter(|(_, time)| time.share_of(total) >= 0.005).collect();
    parts.sort_by_key(|(_, time)| Reverse(**time));
    let part = |(activity, time): &(&Activity, &Nanos)| {
        let name = match activity {
            Activity::OwnCode => "own code",
            Activity::Console => "console",
            Activity::Launch => "launches",
            Activity::Copy => "copies",
            Activity::Wait => "waiting for the GPU",
            Activity::Memory => "allocations",
            Activity::Query => "queries",
            Activity::OtherCalls => "other CUDA calls",
        };
        format!("{name} {}", percent(time.share_of(total)))
    };
    if !parts.is_empty() {
        screen
            .say("Where the time went   ", &parts.iter().map(part).collect::<Vec<_>>().join(" | "));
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

fn show_tables(screen: &mut Screen, report: &Report) {
    let kernels = report.kernels.iter().map(|kernel| {
        let launches = match kernel.captured {
            Count::ZERO => kernel.launches.to_string(),
            captured => format!("{} + {captured} captured", kernel.launches),
        };
        [short_name(&kernel.name), launches, kernel.host_ns.to_string()]
    });
    screen.table(["Kernel", "launches", "host time"], kernels);
    let graphs = report.graphs.iter().enumerate().map(|(index, graph)| {
        [format!("graph {}", index + 1), graph.launches.to_string(), graph.host_ns.to_string()]
    });
    screen.table(["Graph", "launches", "host time"], graphs);
    let calls =
        report.calls.iter().filter(|call| call.outermost_ns != Some(Nanos::ZERO)).map(|call| {
            let is_estimate = call.total_range_ns.is_some();
            let [total, median] =
                [call.total_ns, call.p50_ns].map(|value| time(value, is_estimate));
            [call.name.clone(), call.count.to_string(), total, median, time(call.max_ns, false)]
        });
    screen.table(["Call", "count", "total", "median", "longest"], calls);
    let failures = report.failures.iter().filter(|failure| !failure.benign).map(|failure| {
        let status = failure.status_name.map_or(failure.status.to_string(), Into::into);
        [failure.call.clone(), status, failure.count.to_string()]
    });
    screen.table(["Failed call", "status", "count"], failures);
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
