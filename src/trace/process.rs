//! Reads one process's file.

use super::blocks::{Blocks, Clock};
use super::definitions::Definitions;
use super::durations::Durations;
use super::model::{Calls, Console, Mark, Process, State};
use super::threads::{self, Unsettled};
use super::timeline::Summary;
use super::totals::{Raw, Totals};
use crate::units::{Bytes, Count, Nanos};
use anyhow::{Result, ensure};
use cuwhy_format::api::FunctionId;
use cuwhy_format::definition::{Area, Function, Gap};
use cuwhy_format::histogram::Histogram;
use cuwhy_format::layout::{BLOCK_BYTES, BlockKind, ConsoleKind, Header, Slot, Tally};
use cuwhy_format::ledger;
use cuwhy_format::row::RowKey;
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::rc::Rc;
use std::time::SystemTime;

/// What the shim adds to a call that it only counts, and beyond the clock reads to one it times.
const COUNTING_COST: Nanos = Nanos(2);
const TIMING_COST: Nanos = Nanos(30);

#[derive(Default)]
struct Contents {
    names: Definitions,
    raw: Raw,
    threads: BTreeMap<u64, Unsettled>,
    in_flight: Vec<(u64, FunctionId, Nanos)>,
    marks: BTreeMap<u64, Vec<Mark>>,
    durations: BTreeMap<FunctionId, Durations>,
    timeline: Summary,
}

impl Contents {
    fn read(blocks: &mut Blocks) -> Result<Self> {
        let clock = blocks.clock;
        let mut contents = Self::default();
        // In a running program, a call is counted before it is timed and defined before it is
        // counted. Reading in the opposite order finds everything that is referred to.
        for pass in 0..3 {
            let pass_of = |kind| match kind {
                BlockKind::Definitions => 2,
                BlockKind::Slot => 1,
                _ => 0,
            };
            for (offset, kind) in
                blocks.list()?.into_iter().filter(|(_, kind)| pass_of(*kind) == pass)
            {
                let Some(block) = blocks.read(offset, kind) else { continue };
                let number = block.header.slot.get();
                match kind {
                    BlockKind::Definitions => {
                        let used = block.body.len().min(block.header.used.get() as usize);
                        contents.names.add_all(&block.body[..used]);
                    }
                    BlockKind::Slot => {
                        block.all().for_each(|slot| contents.add_slot(number, &slot, &clock))
                    }
                    BlockKind::Rows => contents.raw.rows.extend(block.records()),
                    BlockKind::SiteWeights => contents.raw.weights.extend(block.records()),
                    BlockKind::Histograms => block
                        .records()
                        .for_each(|histogram| contents.add_histogram(&histogram, &clock)),
                    BlockKind::Marks => {
                        let marks = block
                            .all::<ledger::Mark>()
                            .filter_map(|mark| threads::mark(&mark, &clock));
                        contents.marks.insert(number, marks.collect());
                    }
                    BlockKind::Tallies => {
                        let tallies = (0..).zip(block.all::<Tally>());
                        contents.raw.tallies = tallies
                            .filter(|(_, tally)| tally.count.get() | tally.failed.get() != 0)
                            .collect();
                    }
                    BlockKind::Events => contents.timeline.add(&block),
                }
            }
        }
        Ok(contents)
    }

    fn add_slot(&mut self, number: u64, slot: &Slot, clock: &Clock) {
        self.raw.add_cells(number, slot);
        self.threads.insert(number, threads::read(slot, clock));
        if let Some(function) = slot.in_flight.get().checked_sub(1) {
            self.in_flight.push((
                number,
                function as FunctionId,
                clock.moment(slot.in_flight_since.get()),
            ));
        }
    }

    fn add_histogram(&mut self, histogram: &Histogram, clock: &Clock) {
        let durations = Durations::read(histogram, clock);
        for function in RowKey::unpack(histogram.key.get())
            .into_iter()
            .flat_map(|key| [key.function, key.inner])
        {
            self.durations.entry(function).or_default().merge(&durations);
        }
    }
}

pub fn read(file: &File) -> Result<Process> {
    let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let _ = file.unlock();
    let mut blocks = Blocks::open(file)?;
    let Contents { names, raw, threads, in_flight, mut marks, durations, timeline } =
        Contents::read(&mut blocks)?;
    ensure!(!names.functions.is_empty(), "it is damaged or cut short before its first names");
    let Blocks { header, clock, damaged, .. } = blocks;
    let mut totals = Totals::join(&raw, &clock, &names);
    let calls = totals.take_calls();

    let waiting = threads.values().filter(|unsettled| unsettled.thread.waits.0 > 0).count();
    let mut threads: BTreeMap<_, _> = (threads.into_iter())
        .map(|(number, unsettled)| {
            let others_wait =
                totals.has_polled || waiting > usize::from(unsettled.thread.waits.0 > 0);
            let mut thread =
                unsettled.settle(others_wait || in_flight.iter().any(|(slot, ..)| *slot == number));
            thread.console_site = totals.console_sites.remove(&number);
            thread.marks = marks.remove(&number).unwrap_or_default();
            thread.marks.sort_by_key(|mark| mark.at);
            (number, thread)
        })
        .collect();
    for (number, function, since) in in_flight {
        threads.entry(number).or_default().in_flight =
            names.function(function).map(|function| (function, since));
    }

    let anchor = clock.after_anchor(0);
    let born =
        anchor - (Nanos(header.clock.monotonic_ns.get()) - Nanos(header.born_monotonic_ns.get()));
    let moments = threads.values().flat_map(|thread| {
        [
            thread.span.as_ref().map(|span| span.end),
            thread.in_flight.as_ref().map(|(_, since)| *since),
        ]
    });
    let last_seen = moments.flatten().fold(anchor, Nanos::max);
    let (state, end) = match header.exit_ticks.get() {
        0 if is_running => {
            (State::Running, Nanos(SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64))
        }
        0 => (State::Stopped, last_seen),
        ticks => (State::Exited, clock.moment(ticks)),
    };

    let is_cut = file.metadata()?.len() / (BLOCK_BYTES as u64) < header.blocks.get();
    let damage = damaged + names.damaged + totals.damaged + u64::from(is_cut);
    let gaps = gaps(&header, damage, &calls).chain(names.gaps.iter().cloned()).collect();
    let (launches, failures) = (totals.launches, totals.failures);
    let mut process = Process {
        pid: header.pid.get(),
        state,
        born,
        end: end.max(last_seen),
        peak_rss: Bytes(header.peak_rss_bytes.get()),
        gaps,
        threads,
        durations: named_durations(durations, &names, &calls),
        recording_cost: recording_cost(&calls, &clock),
        calls,
        launches,
        failures,
        console: console(&header, &clock),
        timeline: timeline.finish(Count(header.dropped_events.get()), &clock, &names),
        info: names.process,
        simulated: names.simulated,
        driver_version: names.driver_version,
        devices: names.devices,
        settings: names.settings,
        libraries: names.libraries,
    };
    threads::discount_shared_gpu(&mut process);
    Ok(process)
}

fn named_durations(
    all: BTreeMap<FunctionId, Durations>,
    names: &Definitions,
    calls: &[Calls],
) -> Vec<(Rc<Function>, Durations)> {
    let mut untimed: BTreeMap<&str, Count> = BTreeMap::new();
    for calls in calls.iter().filter(|calls| calls.slot.is_some()) {
        *untimed.entry(&calls.function.name).or_default() += calls.count - calls.timed;
    }
    let name = |(id, mut durations): (FunctionId, Durations)| {
        let function = names.function(id)?;
        durations.add_untimed(untimed.get(function.name.as_str()).copied().unwrap_or_default());
        Some((function, durations))
    };
    all.into_iter().filter_map(name).collect()
}

fn recording_cost(calls: &[Calls], clock: &Clock) -> Nanos {
    let per_timed = clock.read_cost + clock.read_cost + TIMING_COST;
    let cost = |calls: &Calls| {
        let clocked = if calls.own == Nanos::ZERO { Count::ZERO } else { calls.timed };
        COUNTING_COST.times(calls.count.0 as f64) + per_timed.times(clocked.0 as f64)
    };
    calls.iter().map(cost).sum()
}

fn console(header: &Header, clock: &Clock) -> Vec<Console> {
    let rows = (1..).zip(&header.console).flat_map(|(fd, kinds)| {
        ConsoleKind::ALL.into_iter().zip(kinds).map(move |(kind, totals)| Console {
            fd,
            kind,
            writes: Count(totals.writes.get()),
            bytes: Bytes(totals.bytes.get()),
            blocked: clock.duration(totals.ticks.get()),
        })
    });
    rows.filter(|row| row.writes.0 > 0).collect()
}

/// The gaps that show in the file's state, as against those that the shim wrote down.
fn gaps(header: &Header, damage: u64, calls: &[Calls]) -> impl Iterator<Item = Gap> {
    let has_dropped = header.dropped_events.get() != 0;
    let is_refused = header.space_refused.get() != 0;
    [
        (damage > 0, Area::Totals, "a trace file is damaged or cut short, so its figures are too low"),
        (header.broken.get() != 0, Area::Totals, "trouble in cuwhy's library stopped part of the recording"),
        (
            calls.iter().any(|calls| calls.slot.is_none()),
            Area::Totals,
            "some calls were counted but not timed, for lack of room or inside a signal handler",
        ),
        (
            has_dropped && is_refused,
            Area::Timeline,
            "the trace could not grow (a full disk, a file size limit, or a folder that moved); totals are whole",
        ),
        (
            has_dropped && !is_refused,
            Area::Timeline,
            "events were dropped, mostly from the middle of the run, to stay within --max-size; totals are whole",
        ),
    ]
    .into_iter()
    .filter(|(applies, ..)| *applies)
    .map(|(_, area, why)| Gap { area, why: why.into() })
}
