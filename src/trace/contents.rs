//! Everything in one process's file but its names and its timeline, as the file has it.

use super::blocks::{Block, Blocks, Clock};
use super::durations::Durations;
use super::gpu_time::Measured;
use super::launches::Timings;
use super::model::{Console, Mark};
use super::threads::{self, Unsettled};
use super::totals::Raw;
use crate::units::{Bytes, Count, Nanos};
use anyhow::Result;
use cuwhy_format::api::FunctionId;
use cuwhy_format::histogram::Histogram;
use cuwhy_format::layout::{BlockKind, ConsoleKind, ConsoleTable, Pause, Slot, Tally};
use cuwhy_format::ledger;
use cuwhy_format::row::{RowKey, SiteWeight};
use cuwhy_format::timing::{Timed, Timing};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Contents {
    pub raw: Raw,
    pub weights: Vec<SiteWeight>,
    pub threads: BTreeMap<u64, Unsettled>,
    pub in_flight: Vec<(u64, FunctionId, Nanos)>,
    pub marks: BTreeMap<u64, Vec<Mark>>,
    pub durations: BTreeMap<FunctionId, Durations>,
    pub timings: Timings,
    pub pauses: Vec<Pause>,
    pub console: BTreeMap<(u8, ConsoleKind), Console>,
}

impl Contents {
    pub fn read(blocks: &mut Blocks) -> Result<Self> {
        let clock = blocks.clock;
        let mut contents = Self::default();
        contents.add_console(&blocks.header.console, &clock);
        // In a running program, a call is counted before it is timed and defined before it is
        // counted. Reading in the opposite order finds everything that is referred to.
        for wants_slots in [false, true] {
            let is_due = |kind| match kind {
                BlockKind::Events | BlockKind::Definitions => false,
                kind => wants_slots == (kind == BlockKind::Slot),
            };
            for (offset, kind) in blocks.list()?.into_iter().filter(|(_, kind)| is_due(*kind)) {
                if let Some(block) = blocks.read(offset, kind) {
                    contents.add(&block, kind, &clock);
                }
            }
        }
        Ok(contents)
    }

    fn add(&mut self, block: &Block, kind: BlockKind, clock: &Clock) {
        let number = block.header.slot.get();
        match kind {
            BlockKind::Slot => block.all().for_each(|slot| self.add_slot(number, &slot, clock)),
            BlockKind::Rows => self.raw.rows.extend(block.records()),
            BlockKind::SiteWeights => self.weights.extend(block.records()),
            BlockKind::Histograms => block.records().for_each(|it| self.add_histogram(&it, clock)),
            BlockKind::Marks => {
                let marks = block.all::<ledger::Mark>().filter_map(|it| threads::mark(&it, clock));
                self.marks.insert(number, marks.collect());
            }
            BlockKind::Tallies => {
                let is_used = |(_, tally): &(_, Tally)| tally.count.get() | tally.failed.get() != 0;
                self.raw.tallies = (0..).zip(block.all()).filter(is_used).collect();
            }
            BlockKind::Timings => {
                let read = |it: Timing| Some((Timed::unpack(it.key.get())?, Measured::of(&it)));
                self.timings.extend(block.records().filter_map(read));
            }
            BlockKind::Pauses => self.pauses.extend(block.records()),
            BlockKind::Events | BlockKind::Definitions => {}
        }
    }

    fn add_slot(&mut self, number: u64, slot: &Slot, clock: &Clock) {
        self.raw.add_cells(number, slot);
        self.add_console(&slot.console, clock);
        self.threads.insert(number, threads::read(slot, clock));
        if let Some(function) = slot.in_flight.get().checked_sub(1) {
            let since = clock.moment(slot.in_flight_since.get());
            self.in_flight.push((number, function as FunctionId, since));
        }
    }

    fn add_histogram(&mut self, histogram: &Histogram, clock: &Clock) {
        let durations = Durations::read(histogram, clock);
        let key = RowKey::unpack(histogram.key.get());
        for function in key.into_iter().flat_map(|key| [key.function, key.inner]) {
            self.durations.entry(function).or_default().merge(&durations);
        }
    }

    fn add_console(&mut self, table: &ConsoleTable, clock: &Clock) {
        for (fd, kinds) in (1..).zip(table) {
            for (kind, totals) in
                ConsoleKind::ALL.into_iter().zip(kinds).filter(|(_, it)| it.writes.get() > 0)
            {
                let (writes, bytes, blocked) = Default::default();
                let stream = self.console.entry((fd, kind)).or_insert(Console {
                    fd,
                    kind,
                    writes,
                    bytes,
                    blocked,
                });
                stream.writes += Count(totals.writes.get());
                stream.bytes += Bytes(totals.bytes.get());
                stream.blocked += clock.duration(totals.ticks.get());
            }
        }
    }
}
