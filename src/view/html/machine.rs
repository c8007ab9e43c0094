//! The tables of where the program ran, and of what was not seen.

use super::charts::neighbour_name;
use super::table::{Cell, table};
use crate::names::{cut, file_name};
use crate::report::Report;
use crate::view::{system, words};
use maud::{Html, html};

fn percentage(value: Option<u32>) -> Cell {
    Cell::figure(value.map(|it| (it.into(), format!("{it}%"))))
}

pub fn processes(report: &Report) -> Html {
    let header = [
        "Command",
        "Rank",
        "Pid",
        "Host",
        "State",
        "Ran",
        "Working",
        "GPU idle",
        "Peak RSS",
        "Peak on GPU",
    ];
    let rows = report.processes.iter().map(|it| {
        let command = it.command.join(" ");
        let program = it.command.first().map_or("", String::as_str);
        let brief = command.replacen(program, file_name(program), 1);
        let idle = it
            .gpu_idle_ns
            .map(|idle| (idle[0].share_of(it.working_ns), words::share_range(idle, it.working_ns)));
        [
            Cell::name(&cut(&brief, words::COMMAND_WIDTH)).hint(&command),
            Cell::number(it.rank),
            Cell::number(Some(it.pid)),
            Cell::text(Some(&it.host)),
            Cell::word(it.state),
            Cell::time(it.wall_ns),
            Cell::time(it.working_ns),
            Cell::figure(idle),
            Cell::bytes(it.peak_rss),
            Cell::bytes(it.peak_device_bytes),
        ]
    });
    let unfinished = report.processes.iter().flat_map(|process| {
        process.in_flight.iter().map(|it| {
            [
                Cell::name(&it.call),
                Cell::number(process.rank),
                Cell::number(Some(process.pid)),
                Cell::number(Some(it.thread)),
                Cell::time(it.elapsed_ns),
            ]
        })
    });
    html! {
        (table("Unfinished calls", ["Call", "Rank", "Pid", "Thread", "Elapsed"], unfinished))
        (table("Processes", header, rows))
    }
}

pub fn system(report: &Report) -> Html {
    let numbered = || report.devices.iter().zip(1u32..);
    let devices = numbered().map(|(it, number)| {
        [
            Cell::text(it.name.as_ref()),
            Cell::number(Some(number)),
            percentage(it.reading.use_percent),
            Cell::number(it.reading.clock_mhz),
            Cell::number(it.max_clock_mhz),
            percentage(it.reading.throttled_by_power_percent),
            percentage(it.reading.throttled_by_heat_percent),
            Cell::name(it.uuid.as_deref().unwrap_or_default()),
        ]
    });
    let header = ["GPU", "#", "Busy", "MHz", "Top MHz", "Held by power", "Held by heat", "UUID"];
    let neighbours = numbered().flat_map(|(device, number)| {
        device.neighbours.iter().flatten().map(move |it| {
            [
                Cell::name(&neighbour_name(it)),
                Cell::text(Some(it.kind)),
                Cell::number(Some(number)),
                Cell::time(it.start_ns),
                Cell::time(it.end_ns),
                percentage(it.use_percent),
            ]
        })
    });
    let coverage = report.coverage.iter().map(|it| {
        let why = it.why.as_deref().unwrap_or_default();
        [Cell::text(Some(words::area(it.area))), Cell::word(it.state), Cell::text(Some(why))]
    });
    html! {
        .card {
            h3 { "Versions and hardware" }
            dl.facts { @for (name, value) in system::rows(report) {
                dt { (name) }
                dd { (cut(value.as_deref().unwrap_or(words::NOT_OBSERVED), 4000)) }
            } }
        }
        (table("GPUs", header, devices))
        (table("Neighbours", ["Process", "Kind", "GPU #", "From", "To", "Use"], neighbours))
        (table("Coverage", ["Area", "Observed", "Why"], coverage))
    }
}
