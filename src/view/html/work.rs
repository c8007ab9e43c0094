//! The tables of what the program did.

use super::table::{Cell, table};
use crate::names::demangle::short;
use crate::report::{Named, Report};
use crate::sites::Site;
use crate::units::percent;
use crate::view::words::place;
use cuwhy_format::api::Direction;
use maud::{Html, html};

const MOST_KERNEL_NAMES: usize = 3;

fn site(site: &Option<Site>) -> Cell {
    Cell::name(&site.as_ref().map(place).unwrap_or_default())
}

fn kernels(report: &Report) -> Html {
    let header = [
        "Kernel",
        "Launches",
        "In graphs",
        "GPU time",
        "Host time",
        "Registers",
        "Occupancy",
        "Site",
    ];
    let rows = report.kernels.iter().map(|it| {
        [
            Cell::kernel(&it.name),
            Cell::count(it.launches),
            Cell::count(it.replayed),
            Cell::gpu_time(&it.gpu),
            Cell::time(it.host_ns),
            Cell::number(it.facts.registers),
            Cell::figure(it.facts.occupancy.map(|share| (share, percent(share)))),
            site(&it.site),
        ]
    });
    table("Kernels", header, rows)
}

fn graphs(report: &Report) -> Html {
    let rows = report.graphs.iter().zip(1..).map(|(it, number)| {
        let names = it.kernel_names.as_ref().map(|all| {
            let names = all.keys().take(MOST_KERNEL_NAMES).map(|name| short(name));
            let more = (all.len() > MOST_KERNEL_NAMES).then(|| "...".into());
            names.chain(more).collect::<Vec<_>>().join(", ")
        });
        [
            Cell::name(&format!("graph {number}")),
            Cell::count(it.launches),
            Cell::gpu_time(&it.gpu),
            Cell::time(it.host_ns),
            Cell::count(it.kernels),
            Cell::text(names),
        ]
    });
    table("Graphs", ["Graph", "Launches", "GPU time", "Host time", "Kernels", "Names"], rows)
}

fn calls(report: &Report) -> Html {
    let header =
        ["Call", "Layer", "Count", "Failed", "Total", "Self", "Median", "99th", "Longest", "Site"];
    let rows = report.calls.iter().map(|it| {
        let time = |time| Cell::time(time).estimated(it.total_range_ns.is_some());
        [
            Cell::name(&it.name),
            Cell::word(it.layer),
            Cell::count(it.count),
            Cell::count(it.failed),
            Cell::ranged(it.total_ns, it.total_range_ns),
            time(it.self_ns),
            time(it.p50_ns),
            time(it.p99_ns),
            Cell::time(it.max_ns),
            site(&it.site),
        ]
    });
    table("Calls", header, rows)
}

fn failures(report: &Report) -> Html {
    let rows = report.failures.iter().map(|it| {
        [
            Cell::name(&it.call),
            Cell::name(&it.status_name.map_or(it.status.to_string(), Into::into)),
            Cell::count(it.count),
            Cell::text(Some(if it.benign { "yes" } else { "no" })),
            Cell::text(Some(it.explanation.as_deref().unwrap_or_default())),
        ]
    });
    table("Failures", ["Call", "Status", "Count", "Benign", "Why"], rows)
}

fn copies(report: &Report) -> Html {
    let rows = report.copies.iter().map(|it| {
        [
            Cell::text(Some(match it.direction {
                Direction::ToDevice => "to the device",
                Direction::ToHost => "to the host",
                Direction::OnDevice => "on the device",
                Direction::Unknown => "unknown",
            })),
            Cell::count(it.count),
            Cell::bytes(it.bytes),
            Cell::bytes(it.pageable_bytes).hint("in copies of 64 KiB or more"),
            Cell::gpu_time(&it.gpu),
            Cell::time(it.host_ns),
        ]
    });
    table("Copies", ["Direction", "Count", "Size", "Pageable", "GPU time", "Host time"], rows)
}

fn console(report: &Report) -> Html {
    let rows = report.console.iter().map(|it| {
        [
            Cell::name(if it.fd == 1 { "stdout" } else { "stderr" }),
            Cell::word(it.kind),
            Cell::count(it.writes),
            Cell::bytes(it.bytes),
            Cell::time(it.blocked_ns),
        ]
    });
    table("Console", ["Stream", "Kind", "Writes", "Size", "Blocked"], rows)
}

fn named(title: &str, all: &[Named]) -> Html {
    let rows =
        all.iter().map(|it| [Cell::name(&it.name), Cell::count(it.count), Cell::time(it.total_ns)]);
    table(title, ["Name", "Count", "Total"], rows)
}

pub fn tables(report: &Report) -> Html {
    html! {
        (failures(report)) (kernels(report)) (graphs(report)) (calls(report)) (copies(report))
        (named("Phases", report.phases.as_deref().unwrap_or_default()))
        (named("FFT plans", &report.plans))
        (named("OpenGL buffers", &report.gl_buffers))
        (console(report))
    }
}
