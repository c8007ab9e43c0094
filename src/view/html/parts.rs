//! The pieces that several pages or sections share.

use crate::report::{Process, Report};
use crate::units::{Count, Nanos, percent};
use crate::view::words::name;
use cuwhy_format::ledger::Activity;
use maud::{Markup, html};
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub const NOT_OBSERVED: &str = "not observed";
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

pub fn key(tone: &str, text: &str) -> Markup {
    html! { li.key style=(tinted(tone)) { (text) } }
}

/// A finding, a cause or a trial.
pub fn verdict(tone: &str, badge: &str, summary: &str, id: &str, body: Markup) -> Markup {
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
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn left_out(shown: usize, all: usize, what: &str) -> Markup {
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
pub fn time_bar(times: &BTreeMap<Activity, Nanos>, width: f64) -> Markup {
    let total: Nanos = times.values().copied().sum();
    let mut parts: Vec<_> =
        times.iter().filter(|(_, time)| time.share_of(total) >= LEAST_SHARE).collect();
    parts.sort_by_key(|(_, time)| Reverse(**time));
    let text = |activity: Activity, time: Nanos| {
        format!("{} {} ({time})", name(activity), percent(time.share_of(total)))
    };
    html! {
        .bar style=(format!("width:{:.1}%", width * 100.0)) {
            @for &(&activity, &time) in &parts {
                @let grows = format!("flex:{:.1};", time.share_of(total) * 1000.0);
                i style={ (grows) (tinted(tone(activity))) } title=(text(activity, time)) {}
            }
        }
        ul.legend {
            @for &(&activity, &time) in &parts { (key(tone(activity), &text(activity, time))) }
        }
    }
}

pub fn zoom_controls() -> Markup {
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
