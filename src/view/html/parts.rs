//! The pieces that several pages or sections share.

use crate::report::{Process, Report};
use crate::units::{Count, Nanos};
use crate::view::words::Part;
use cuwhy_format::ledger::Activity;
use maud::{Html, html};
use std::collections::BTreeMap;

pub const SIGNS: &str = "~ marks an estimate, and – what was not observed.";
/// A templated kernel's name can run to many pages.
pub const LONGEST_NAME: usize = 400;
const LEAST_SHARE: f64 = 0.001;

/// Its colour in `colours.css`.
pub fn tone(activity: Activity) -> &'static str {
    match activity {
        Activity::OwnCode => "own-code",
        Activity::Console => "console",
        Activity::Launch => "launch",
        Activity::Copy => "copy",
        Activity::Wait => "wait",
        Activity::Memory => "memory",
        Activity::Query => "query",
        Activity::Setup => "setup",
        Activity::Graphics => "graphics",
        Activity::OtherCalls => "other-calls",
        Activity::Ranks => "ranks",
    }
}

fn tinted(tone: &str) -> String {
    format!("--tone:var(--{tone})")
}

pub fn key(tone: &str, text: &str) -> Html {
    html! { li.key style=(tinted(tone)) { (text) } }
}

/// A finding, a cause or a trial.
pub fn verdict(tone: &str, badge: &str, summary: &str, id: &str, body: Html) -> Html {
    html! {
        article.card.finding style=(tinted(tone)) {
            header {
                @if !badge.is_empty() { span.badge { (badge) } }
                h3 { (summary) }
                code { (id) }
            }
            (body)
        }
    }
}

/// One of cuwhy's own sentences, with what it has in backticks as code.
pub fn prose(text: &str) -> Html {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn left_out(shown: usize, all: usize, what: &str) -> Html {
    html! {
        @if all > shown {
            p.faint {
                "The first " (Count(shown as u64)) " of " (Count(all as u64)) " " (what)
                " are here. " code { "--format json" } " has them all."
            }
        }
    }
}

/// `width` is a share of the room.
pub fn time_bar(times: &BTreeMap<Activity, Nanos>, width: f64) -> Html {
    let parts = Part::all(times, LEAST_SHARE);
    let text = |part: &Part| format!("{} ({})", part.text(), part.time);
    html! {
        .bar style=(format!("width:{:.1}%", width * 100.0)) {
            @for part in &parts {
                @let grows = format!("flex:{:.1};", part.share * 1000.0);
                i style={ (grows) (tinted(tone(part.activity))) } title=(text(part)) {}
            }
        }
        ul.legend { @for part in &parts { (key(tone(part.activity), &text(part))) } }
    }
}

pub fn zoom_controls() -> Html {
    let moves = [
        ("left", "←", "Earlier"),
        ("right", "→", "Later"),
        ("out", "−", "Zoom out"),
        ("in", "+", "Zoom in"),
        ("all", "Reset", "Show it all"),
    ];
    html! {
        .zoom.faint {
            span { "Drag across or Ctrl+scroll to zoom. Shift+scroll to move." }
            output {}
            @for (id, sign, title) in moves {
                button data-move=(id) title=(title) aria-label=(title) { (sign) }
            }
        }
    }
}

/// Such as " of rank 3", or nothing if there is only one.
pub fn process_name(report: &Report, index: usize) -> String {
    match &report.processes[index] {
        _ if report.processes.len() == 1 => String::new(),
        Process { rank: Some(rank), .. } => format!(" of rank {rank}"),
        Process { pid, .. } => format!(" of process {pid}"),
    }
}
