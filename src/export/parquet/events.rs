//! The table of a process's timeline.

use super::table::Column::{self, Flag, Integer, Measure, Text};
use super::totals::word;
use crate::trace::replay::{Event, What};
use cuwhy_format::api::Direction;
use cuwhy_format::definition::Queue;
use cuwhy_format::ledger::Activity;
use parquet::data_type::ByteArray;
use rustc_hash::FxHashMap;

pub struct Row {
    start: u64,
    duration: u64,
    thread: u64,
    name: ByteArray,
    activity: ByteArray,
    kernel: Option<ByteArray>,
    direction: Option<ByteArray>,
    is_captured: Option<bool>,
    queue: Option<Queue>,
    bytes: Option<u64>,
    status: Option<u32>,
    on_gpu: Option<u64>,
}

pub const COLUMNS: &[(&str, Column<Row>)] = &[
    ("start_unix_ns", Measure(|it| Some(it.start))),
    ("duration_ns", Measure(|it| Some(it.duration))),
    ("thread", Integer(|it| Some(it.thread))),
    ("name", Text(|it| Some(it.name.clone()))),
    ("activity", Text(|it| Some(it.activity.clone()))),
    ("kernel", Text(|it| it.kernel.clone())),
    ("captured", Flag(|it| it.is_captured)),
    ("device", Integer(|it| it.queue?.device.map(Into::into))),
    ("stream", Integer(|it| Some(it.queue?.stream))),
    ("direction", Text(|it| it.direction.clone())),
    ("bytes", Integer(|it| it.bytes)),
    ("status", Integer(|it| it.status.map(Into::into))),
    ("estimated_gpu_ns", Measure(|it| it.on_gpu)),
];

/// Makes rows that share their strings.
#[derive(Default)]
pub struct Rows {
    /// By address, which is cheaper than by content and stays put through a replay.
    names: FxHashMap<(usize, usize), ByteArray>,
    activities: [Option<ByteArray>; Activity::ALL.len()],
    directions: FxHashMap<Direction, Option<ByteArray>>,
}

impl Rows {
    fn share(&mut self, text: &str) -> ByteArray {
        self.names.entry((text.as_ptr().addr(), text.len())).or_insert_with(|| text.into()).clone()
    }

    pub fn of(&mut self, event: &Event) -> Row {
        let activity = match (event.activity, event.what) {
            (Some(it), _) => self.activities[it as usize]
                .get_or_insert_with(|| word(it).unwrap_or_default())
                .clone(),
            (None, What::Phase(_)) => self.share("phase"),
            (None, What::Call(function)) if function.kind.is_transparent() => self.share("library"),
            (None, _) => self.share("startup"),
        };
        Row {
            start: event.span.start.0,
            duration: (event.span.end - event.span.start).0,
            thread: event.thread,
            name: self.share(event.name()),
            activity,
            kernel: event.work.map(|work| self.share(&work.name)),
            direction: (event.direction)
                .and_then(|it| self.directions.entry(it).or_insert_with(|| word(it)).clone()),
            is_captured: event.work.map(|_| event.is_captured),
            queue: event.queue,
            bytes: event.bytes.map(|it| it.0),
            status: matches!(event.what, What::Call(_)).then_some(event.status),
            on_gpu: event.on_gpu.as_ref().map(|span| (span.end - span.start).0),
        }
    }
}
