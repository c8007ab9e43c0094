//! The page of two runs.

use super::document::document;
use super::parts::{SIGNS, left_out, prose, verdict};
use super::table::{Cell, table};
use super::{charts::charts, report::time, timeline::timeline};
use crate::compare::{Cause, Comparison, Verdict};
use crate::report::Report;
use crate::units::{Nanos, dimensions};
use crate::view::comparison::{SEVERAL_CHANGED, SIMULATED, headline};
use crate::view::words::footer;
use maud::{Html, html};

const MOST_CAUSES: usize = 100;
const RUNS: [&str; 2] = ["Before: ", "After: "];

fn causes(comparison: &Comparison) -> Html {
    let card = |cause: &Cause| {
        let (tone, badge) = match comparison.verdict {
            Verdict::Incomparable => ("error", "error".into()),
            _ => {
                (if cause.delta_ns.0 > 0 { "warning" } else { "good" }, cause.delta_ns.to_string())
            }
        };
        let next = html! { @if let Some(next) = &cause.next { p.fix { (prose(next)) } } };
        verdict(tone, &badge, &cause.summary, cause.id, next)
    };
    html! {
        @for cause in comparison.causes.iter().take(MOST_CAUSES) { (card(cause)) }
        (left_out(MOST_CAUSES, comparison.causes.len(), "causes"))
    }
}

fn differences(comparison: &Comparison) -> Html {
    let value = |value: &Option<String>| Cell::text(Some(value.as_deref().unwrap_or("none")));
    let differences = (comparison.differences.iter())
        .map(|it| [Cell::text(Some(&it.what)), value(&it.before), value(&it.after)]);
    let size = |size: Option<[u32; 3]>| {
        Cell::figure(
            size.map(|it| (it.iter().map(|side| f64::from(*side)).product(), dimensions(it))),
        )
    };
    let shapes = comparison.kernels.iter().flat_map(|kernel| {
        kernel.shapes.iter().map(|it| {
            let [was, is] =
                [0, 1].map(|side| Cell::time(it.each_ns[side]).estimated(it.is_estimate[side]));
            let ratio = it.each_ns[0].zip(it.each_ns[1]).map(|(was, is)| is.share_of(was));
            let ratio = Cell::figure(ratio.map(|ratio| (ratio, format!("{ratio:.2}"))));
            let ratio = ratio.estimated(it.is_estimate.contains(&true));
            let [earlier, later] = it.launches.map(Cell::count);
            [
                Cell::kernel(&kernel.name),
                size(it.grid),
                size(it.block),
                was,
                is,
                ratio,
                earlier,
                later,
            ]
        })
    });
    let header = [
        "Kernel",
        "Grid",
        "Block",
        "Each before",
        "Each after",
        "Ratio",
        "Launches before",
        "Launches after",
    ];
    html! {
        (table("Hardware, versions and settings", ["What", "Before", "After"], differences))
        @if comparison.several_changed { p.card { (SEVERAL_CHANGED) } }
        (table("Kernels", header, shapes))
    }
}

pub fn render(comparison: &Comparison) -> String {
    let runs: Vec<_> = RUNS.into_iter().zip(&comparison.reports).collect();
    let total = |report: &Report| -> Nanos { report.time_ns.values().copied().sum() };
    let longest = comparison.reports.iter().map(total).max().unwrap_or_default();
    let headline = headline(comparison);
    let top = html! {
        h1 { (headline) }
        @if comparison.before.simulated || comparison.after.simulated { p.faint { (SIMULATED) } }
    };
    let sections = [
        ("Causes", causes(comparison)),
        ("Differences", differences(comparison)),
        (
            "Where the time went",
            html! { @for (run, it) in &runs { (time(it, run, total(it).share_of(longest))) } },
        ),
        ("Over the runs", charts(&runs).unwrap_or_default()),
        (
            "Timelines",
            html! { @for (run, it) in &runs { (timeline(it, run).unwrap_or_default()) } },
        ),
    ];
    let footer =
        html! { @for (run, it) in &runs { p { (run) (prose(&footer(it))) } } p { (SIGNS) } };
    document(&headline, top, sections, footer)
}
