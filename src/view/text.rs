//! The report for a terminal or a forum: the answer first, and the rest on the same screen.

use super::screen::{Screen, Tone};
use super::words::{
    COMMAND_WIDTH, SIMULATED, UNKNOWN, all_clear, footer, gpu_idle, gpu_time, headline,
    how_to_prove, shares, time, whereabouts,
};
use super::{Page, system};
use crate::names::demangle::{distinct, short};
use crate::names::{cut, plain};
use crate::report::{Finding, Report};
use crate::rules::Severity;
use crate::units::{Count, Nanos, percent};
use std::cmp::Reverse;

/// On a terminal, and in Markdown.
const MOST_FINDINGS: [usize; 2] = [4, 25];
const ROWS: [usize; 2] = [3, 10];

pub fn render(report: &Report, page: &Page) -> String {
    let mut screen = Screen::new(page);
    let [most, rows] = [MOST_FINDINGS, ROWS].map(|it| it[usize::from(page.is_markdown)]);
    screen.say("cuwhy: ", &headline(report));
    if report.simulated {
        screen.say("       ", SIMULATED);
    }
    screen.skip();
    if let Some((is_good, text)) = all_clear(report) {
        screen.stress(if is_good { Tone::Good } else { Tone::Plain }, "", text);
        screen.skip();
    }
    for (index, finding) in report.findings.iter().take(most).enumerate() {
        show_finding(&mut screen, index + 1, finding, report);
    }
    if let Some(more) = report.findings.len().checked_sub(most).filter(|more| *more > 0) {
        screen.say("", &format!("...and {more} more, in --format json."));
        screen.skip();
    }
    if !report.processes.is_empty() {
        show_time(&mut screen, report, rows);
        show_tables(&mut screen, report, rows);
        screen.skip();
    }
    screen.say("", &footer(report));
    if page.is_markdown {
        system::show(&mut screen, report);
    } else {
        let trace = page.trace.map(|trace| format!("Trace: {}", plain(&trace.to_string_lossy())));
        screen.lines.extend(trace);
    }
    screen.lines.join("\n")
}

pub fn show_summary(screen: &mut Screen, number: usize, finding: &Finding) {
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
}

fn show_finding(screen: &mut Screen, number: usize, finding: &Finding, report: &Report) {
    show_summary(screen, number, finding);
    for detail in &finding.details {
        screen.say("   ", &cut(detail, 400));
    }
    whereabouts(finding, report.processes.len()).inspect(|place| screen.say("   ", place));
    screen.say("   ", &finding.fix);
    how_to_prove(finding).inspect(|hint| screen.say("   ", hint));
    screen.skip();
}

fn show_time(screen: &mut Screen, report: &Report, rows: usize) {
    shares(&report.time_ns).inspect(|it| screen.say("Where the time went   ", it));
    if let Some(share) = gpu_idle(report) {
        screen.say("GPU idle              ", &format!("{share} of working time"));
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
            line += &format!(", worst {worst}");
        }
        screen.say("Frames                ", &line);
    }
    let in_flight = report
        .processes
        .iter()
        .flat_map(|process| process.in_flight.iter().map(|call| (process.rank, call)));
    for (rank, call) in in_flight.take(rows) {
        let elapsed = call.elapsed_ns.map(|elapsed| format!(" for {elapsed}")).unwrap_or_default();
        let rank = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
        screen.say(
            "Unfinished call       ",
            &format!("{} on thread {}{rank}{elapsed}", call.call, call.thread),
        );
    }
}

fn show_tables(screen: &mut Screen, report: &Report, rows: usize) {
    let names = Vec::from_iter(report.kernels.iter().take(rows).map(|it| it.name.as_str()));
    let kernels = report.kernels.iter().zip(distinct(&names)).map(|(kernel, name)| {
        let launches = match kernel.replayed {
            Count::ZERO => kernel.launches.to_string(),
            replayed => format!("{} + {replayed} in graphs", kernel.launches),
        };
        let occupancy = kernel.facts.occupancy.map_or(UNKNOWN.into(), percent);
        [name, launches, gpu_time(&kernel.gpu), kernel.host_ns.to_string(), occupancy]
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
    screen.table(header, graphs.take(rows - 1).chain(kernels));
    let phases = report
        .phases
        .iter()
        .flatten()
        .map(|it| [it.name.clone(), it.count.to_string(), it.total_ns.to_string()]);
    screen.table(["Phase", "count", "total"], phases.take(rows));
    let calls =
        report.calls.iter().filter(|call| call.outermost_ns != Some(Nanos::ZERO)).map(|call| {
            let is_estimate = call.total_range_ns.is_some();
            let [total, median] =
                [call.total_ns, call.p50_ns].map(|value| time(value, is_estimate));
            [call.name.clone(), call.count.to_string(), total, median, time(call.max_ns, false)]
        });
    screen.table(["Call", "count", "total", "median", "longest"], calls.take(rows));
    let failures = report.failures.iter().filter(|failure| !failure.benign).map(|failure| {
        let status = failure.status_name.map_or(failure.status.to_string(), Into::into);
        [failure.call.clone(), status, failure.count.to_string()]
    });
    screen.table(["Failed call", "status", "count"], failures.take(rows));
}
