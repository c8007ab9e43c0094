//! The tables of a process's totals. Their columns have the names of the JSON report's fields.

use super::table::Column::{self, Flag, Integer, Real, Text};
use crate::names;
use crate::report::{Call, Console, Copies, Failure, Finding, Graph, Kernel, Process};
use parquet::data_type::ByteArray;
use serde::Serialize;

type Columns<R> = &'static [(&'static str, Column<R>)];

fn text(text: &str) -> Option<ByteArray> {
    Some(text.into())
}

pub fn word(value: impl Serialize) -> Option<ByteArray> {
    text(&names::word(value)?)
}

pub const PROCESSES: Columns<Process> = &[
    ("command", Text(|it| text(&it.command.join(" ")))),
    ("state", Text(|it| word(it.state))),
    ("wall_ns", Integer(|it| Some(it.wall_ns.0))),
    ("working_ns", Integer(|it| Some(it.working_ns.0))),
    ("peak_rss", Integer(|it| Some(it.peak_rss.0))),
    ("peak_device_bytes", Integer(|it| Some(it.peak_device_bytes.0))),
    ("events", Integer(|it| Some(it.timeline.events.0))),
    ("dropped", Integer(|it| Some(it.timeline.dropped.0))),
    ("simulated", Flag(|it| Some(it.simulated))),
];

pub const CALLS: Columns<Call> = &[
    ("name", Text(|it| text(&it.name))),
    ("layer", Text(|it| word(it.layer))),
    ("count", Integer(|it| Some(it.count.0))),
    ("failed", Integer(|it| Some(it.failed.0))),
    ("timed", Integer(|it| Some(it.timed.0))),
    ("total_ns", Integer(|it| Some(it.total_ns?.0))),
    ("self_ns", Integer(|it| Some(it.self_ns?.0))),
    ("outermost_ns", Integer(|it| Some(it.outermost_ns?.0))),
    ("p50_ns", Integer(|it| Some(it.p50_ns?.0))),
    ("p99_ns", Integer(|it| Some(it.p99_ns?.0))),
    ("max_ns", Integer(|it| Some(it.max_ns?.0))),
];

pub const KERNELS: Columns<Kernel> = &[
    ("name", Text(|it| text(&it.name))),
    ("launches", Integer(|it| Some(it.launches.0))),
    ("captured", Integer(|it| Some(it.captured.0))),
    ("replayed", Integer(|it| Some(it.replayed.0))),
    ("host_ns", Integer(|it| Some(it.host_ns.0))),
    ("gpu_ns", Integer(|it| Some(it.gpu.gpu_ns?.0))),
    ("gpu_timing", Text(|it| text(it.gpu.gpu_timing))),
    ("registers", Integer(|it| it.facts.registers.map(Into::into))),
    ("occupancy", Real(|it| it.facts.occupancy)),
];

pub const GRAPHS: Columns<Graph> = &[
    ("launches", Integer(|it| Some(it.launches.0))),
    ("kernels", Integer(|it| Some(it.kernels?.0))),
    ("host_ns", Integer(|it| Some(it.host_ns.0))),
    ("gpu_ns", Integer(|it| Some(it.gpu.gpu_ns?.0))),
    ("gpu_timing", Text(|it| text(it.gpu.gpu_timing))),
];

pub const COPIES: Columns<Copies> = &[
    ("direction", Text(|it| word(it.direction))),
    ("count", Integer(|it| Some(it.count.0))),
    ("bytes", Integer(|it| Some(it.bytes.0))),
    ("pageable_bytes", Integer(|it| Some(it.pageable_bytes.0))),
    ("host_ns", Integer(|it| Some(it.host_ns.0))),
    ("gpu_ns", Integer(|it| Some(it.gpu.gpu_ns?.0))),
    ("gpu_timing", Text(|it| text(it.gpu.gpu_timing))),
];

pub const FAILURES: Columns<Failure> = &[
    ("call", Text(|it| text(&it.call))),
    ("status", Integer(|it| Some(it.status.into()))),
    ("status_name", Text(|it| text(it.status_name?))),
    ("count", Integer(|it| Some(it.count.0))),
    ("benign", Flag(|it| Some(it.benign))),
];

pub const CONSOLE: Columns<Console> = &[
    ("fd", Integer(|it| Some(it.fd.into()))),
    ("kind", Text(|it| word(it.kind))),
    ("writes", Integer(|it| Some(it.writes.0))),
    ("bytes", Integer(|it| Some(it.bytes.0))),
    ("blocked_ns", Integer(|it| Some(it.blocked_ns.0))),
];

pub const FINDINGS: Columns<Finding> = &[
    ("id", Text(|it| text(it.id))),
    ("severity", Text(|it| word(it.severity))),
    ("summary", Text(|it| text(&it.summary))),
    ("lost_ns", Integer(|it| Some(it.lost_ns?.0))),
    ("file", Text(|it| text(it.site.as_ref()?.file.as_ref()?))),
    ("line", Integer(|it| it.site.as_ref()?.line.map(Into::into))),
];
