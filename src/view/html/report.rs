//! The page of one run: the answer first.

use super::document::document;
use super::parts::{SIGNS, left_out, prose, time_bar, verdict};
use super::{charts::charts, machine, timeline::timeline, work};
use crate::names::{cut, word};
use crate::report::{Finding, Report};
use crate::view::Page;
use crate::view::words::{self, COMMAND_WIDTH, NOT_OBSERVED, SIMULATED};
use maud::{Html, html};

const MOST_FINDINGS: usize = 100;

fn finding(finding: &Finding, report: &Report) -> Html {
    let severity = word(finding.severity).unwrap_or_default();
    let body = html! {
        @for detail in &finding.details { p { (cut(detail, 1000)) } }
        @if let Some(place) = words::whereabouts(finding, report.processes.len()) { p { code { (place) } } }
        p.fix {
            (prose(&finding.fix))
            @if let Some(hint) = words::how_to_prove(finding) { " " (prose(hint)) }
        }
    };
    verdict(&severity, &severity, &finding.summary, finding.id, body)
}

fn findings(report: &Report) -> Html {
    html! {
        @if let Some((is_good, text)) = words::all_clear(report) {
            (verdict(if is_good { "good" } else { "note" }, "", text, "", html! {}))
        }
        @for it in report.findings.iter().take(MOST_FINDINGS) { (finding(it, report)) }
        (left_out(MOST_FINDINGS, report.findings.len(), "findings"))
    }
}

/// `width` is its bar's share of the room.
pub fn time(report: &Report, run: &str, width: f64) -> Html {
    let mut tiles = vec![("GPU idle", words::gpu_idle(report))];
    if let Some(frames) = &report.frames {
        tiles.extend([
            ("Frames", Some(frames.count.to_string())),
            ("First frame", Some(frames.first_ns.to_string())),
            ("Median", Some(frames.p50_ns.to_string())),
            ("99th percentile", Some(frames.p99_ns.to_string())),
            ("Worst", frames.worst.first().map(|it| it.duration_ns.to_string())),
        ]);
    }
    html! {
        @if !report.time_ns.is_empty() {
            .card {
                @if report.processes.len() > 1 { h3 { (run) "Summed over the processes" } }
                @else if !run.is_empty() { h3 { (run) (cut(&report.command.join(" "), 200)) } }
                (time_bar(&report.time_ns, width))
                dl.tiles { @for (name, value) in &tiles {
                    div { dt { (name) } dd { (value.as_deref().unwrap_or(NOT_OBSERVED)) } }
                } }
            }
        }
    }
}

pub fn render(report: &Report, page: &Page) -> String {
    let top = html! {
        h1 { (words::headline(report)) }
        @if report.simulated { p.faint { (SIMULATED) } }
    };
    let sections = [
        ("Findings", findings(report)),
        ("Where the time went", time(report, "", 1.0)),
        ("Over the run", charts(&[("", report)]).unwrap_or_default()),
        ("Timeline", timeline(report, "").unwrap_or_default()),
        ("Work", work::tables(report)),
        ("Processes", machine::processes(report)),
        ("System", machine::system(report)),
    ];
    let footer = html! {
        p { (prose(&words::footer(report))) }
        p { (SIGNS) }
        @if let Some(trace) = page.trace { p { "Trace: " code { (trace.display()) } } }
    };
    document(&cut(&report.command.join(" "), COMMAND_WIDTH), top, sections, footer)
}
