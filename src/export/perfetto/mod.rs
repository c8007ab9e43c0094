//! The timeline as a Perfetto trace: a group of tracks for each process, and one for each GPU.

mod schema;
mod writer;

use crate::names::demangle::short;
use crate::names::file_name;
use crate::progress::Progress;
use crate::trace::model::{self, Process, Trace};
use crate::trace::replay::{self, Event, What, Work};
use crate::units::dimensions;
use anyhow::Result;
use cuwhy_format::api::{Direction, status};
use cuwhy_format::definition::{Device, Queue};
use rustc_hash::FxHashMap;
use schema::DebugAnnotation;
use std::collections::BTreeMap;
use std::io::Write;
use writer::{Slice, Writer};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Phases(u64),
    Calls(u64),
    Console(u64),
    Stream(Option<Queue>),
}

struct Tracks<'a, W> {
    writer: &'a mut Writer<W>,
    group: u64,
    lanes: FxHashMap<Lane, u64>,
    /// The short name and the notes of each kernel and graph.
    work: FxHashMap<u32, (u64, Vec<DebugAnnotation>)>,
    flows: &'a mut u64,
}

impl<W: Write> Tracks<'_, W> {
    fn lane(&mut self, lane: Lane) -> u64 {
        *self.lanes.entry(lane).or_insert_with(|| {
            let (order, name) = match lane {
                Lane::Phases(thread) => (0, format!("Thread {thread}: NVTX")),
                Lane::Calls(thread) => (1, format!("Thread {thread}")),
                Lane::Console(thread) => (2, format!("Thread {thread}: console")),
                Lane::Stream(Some(Queue { device: Some(device), stream, .. })) => {
                    (3, format!("GPU {device}, stream {stream:#x} (estimated)"))
                }
                Lane::Stream(_) => (3, "GPU (estimated)".into()),
            };
            self.writer.track(name, Some(self.group), order, None)
        })
    }

    fn describe(&mut self, work: &Work) -> (u64, Vec<DebugAnnotation>) {
        let describe = || {
            let mut notes = vec![self.writer.text("kernel", &work.name)];
            for (name, size) in
                work.shape.iter().flat_map(|it| [("grid", it.grid), ("block", it.block)])
            {
                notes.extend((size != [0; 3]).then(|| self.writer.text(name, &dimensions(size))));
            }
            (self.writer.string(&short(&work.name)), notes)
        };
        self.work.entry(work.id).or_insert_with(describe).clone()
    }

    fn add(&mut self, event: &Event) {
        let (work, mut notes) = event.work.map(|work| self.describe(work)).unzip();
        let notes = notes.get_or_insert_default();
        notes.extend(event.bytes.map(|bytes| self.writer.number("bytes", bytes.0)));
        notes.extend(event.is_captured.then(|| self.writer.text("captured", "into a graph")));
        let lane = match event.what {
            What::Phase(_) => Lane::Phases(event.thread),
            What::Console(_) => Lane::Console(event.thread),
            What::Call(function) => {
                if event.status != 0 {
                    notes.push(match status::name(function.layer, event.status) {
                        Some(name) => self.writer.text("failed", name),
                        None => self.writer.number("failed", event.status.into()),
                    });
                }
                Lane::Calls(event.thread)
            }
        };
        *self.flows += 1;
        let flow = event.on_gpu.as_ref().map(|_| *self.flows);
        let (track, name) = (self.lane(lane), self.writer.string(event.name()));
        let (notes, flows_from) = (std::mem::take(notes), None);
        self.writer.slice(track, &event.span, Slice { name, notes, flows_to: flow, flows_from });
        if let Some(span) = &event.on_gpu {
            let name = work.unwrap_or_else(|| {
                self.writer.string(match event.direction {
                    None => "fill",
                    Some(Direction::ToDevice) => "copy to the GPU",
                    Some(Direction::ToHost) => "copy to the host",
                    Some(Direction::OnDevice | Direction::Unknown) => "copy",
                })
            });
            let track = self.lane(Lane::Stream(event.queue));
            self.writer.slice(track, span, Slice { name, flows_from: flow, ..Slice::default() });
        }
    }
}

fn title(process: &Process) -> String {
    let info = &process.info;
    let rank = info.rank.map(|rank| format!("Rank {rank}: ")).unwrap_or_default();
    let program = info.command.first().map_or("", |it| file_name(it));
    let driver = if process.simulated { ", simulated driver" } else { "" };
    format!("{rank}{program} ({} on {}{driver})", process.pid, info.host)
}

fn add_gpu(writer: &mut Writer<impl Write>, trace: &Trace, device: &Device) -> Option<()> {
    let (gpu, host) = (trace.gpu(device)?, &trace.users_of(device).next()?.info.host);
    let name = format!("GPU {} on {host}", device.ordinal);
    let group = writer.track(name, None, i32::MAX, None);
    let busy = writer.track("Use".into(), Some(group), 0, Some("%"));
    let clock = writer.track("Clock".into(), Some(group), 1, Some("MHz"));
    for period in &gpu.periods {
        for (track, value) in [(busy, period.busy.map(|it| it * 100.0)), (clock, period.clock_mhz)]
        {
            value.inspect(|value| writer.count(track, period.start_unix_ns, value.round() as i64));
        }
    }
    for neighbour in trace.neighbours(device)? {
        let track = writer.track(format!("Neighbour {}", neighbour.pid), Some(group), 2, None);
        let name = writer.string(neighbour.name.as_deref().unwrap_or("another process"));
        writer.slice(track, &neighbour.seen, Slice { name, ..Slice::default() });
    }
    Some(())
}

pub fn write(trace: &Trace, to: impl Write) -> Result<()> {
    let mut writer = Writer::new(to, trace.life().unwrap_or_default().start);
    let progress = Progress::new("exporting", trace.events());
    let mut flows = 0;
    for (process, order) in trace.processes.iter().zip(0..) {
        let group = writer.track(title(process), None, order, None);
        let (lanes, work) = Default::default();
        let mut tracks = Tracks { writer: &mut writer, group, lanes, work, flows: &mut flows };
        let mut count = progress.counter();
        replay::events(process, None, |event| (tracks.add(event), count()).0)?;
    }
    let devices = trace.processes.iter().flat_map(|process| &process.devices);
    let devices: BTreeMap<_, _> = devices.map(|it| (model::uuid(it), it)).collect();
    devices.into_values().for_each(|device| _ = add_gpu(&mut writer, trace, device));
    Ok(writer.finish()?)
}
