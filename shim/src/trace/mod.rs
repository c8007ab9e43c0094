//! The process's trace: its file, and the tables that its threads share. Used in cold sections.

pub mod blocks;
mod calibration;
mod catalog;
mod file;
pub mod sites;
mod slots;

use crate::cpu::clock;
use crate::{live, os, settings};
use blocks::{Arena, Block, Blocks};
use catalog::Catalog;
use cuwhy_format::api::{FUNCTIONS, FunctionId};
use cuwhy_format::definition::{self, Area, Definition, Gap, text};
use cuwhy_format::histogram::Histogram;
use cuwhy_format::layout::{BlockKind, FORMAT_VERSION, Header, MAGIC, Pause};
use cuwhy_format::privacy::{RANK_VARIABLES, RECORDED_VARIABLES, mask_command};
use cuwhy_format::row::{Class, Row, RowKey};
use cuwhy_format::settings::{DEFAULT_MAX_SIZE, MAX_SIZE};
use cuwhy_format::timing::{Timed, Timing};
use rustc_hash::FxHashMap;
use sites::Sites;
use slots::Slots;
use std::io;
use std::path::Path;

/// Up to this many traces in a folder each get the default size; after that they get less.
const FULL_SIZE_TRACES: u64 = 16;
const SMALLEST_SHARE: u64 = 3 << 20;
/// Rows that name a launch. Past these, launches go to "(other)".
const MOST_LAUNCH_ROWS: usize = 24 << 10;
/// Past these, calls are counted and not timed.
const MOST_ROWS: usize = 40 << 10;
const MORE_ROWS_PER_SLOT: usize = 256;
const MOST_TIMINGS: usize = 7 << 10;
const MOST_PAUSES: usize = 16 << 10;
const MOST_PROFILE_SWITCHES: usize = 4 << 10;

pub struct Trace {
    pub header: &'static Header,
    pub blocks: Blocks,
    pub slots: Slots,
    catalog: Catalog,
    sites: Sites,
    definitions: Option<Block>,
    rows: Arena<Row>,
    launch_rows: usize,
    histograms: Arena<Histogram>,
    timings: (Arena<Timing>, FxHashMap<Timed, &'static Timing>),
    pauses: (Arena<Pause>, Option<&'static Pause>),
    profile_switches: usize,
    throttling: Option<os::process::Throttling>,
}

fn default_size(folder: &Path) -> u64 {
    let enough = (DEFAULT_MAX_SIZE / SMALLEST_SHARE * FULL_SIZE_TRACES) as usize;
    let neighbours = std::fs::read_dir(folder).map_or(0, |entries| entries.take(enough).count());
    DEFAULT_MAX_SIZE * FULL_SIZE_TRACES / (neighbours as u64).max(FULL_SIZE_TRACES)
}

impl Trace {
    pub fn start(facts: &[Definition]) -> io::Result<Self> {
        let (settings, live) =
            settings::get().zip(live::get()).ok_or(io::ErrorKind::Unsupported)?;
        let anchor = calibration::Reading::now();
        let id = os::process::random_id();
        let asked = settings.max_size.as_ref().and_then(|size| size.as_ref().ok().copied());
        let cap = asked.unwrap_or_else(|| default_size(&settings.folder));
        let (mut blocks, header) = Blocks::create(&settings.folder, id, cap, settings.share)?;
        let tallies = blocks
            .for_totals(BlockKind::Tallies, 0)
            .and_then(|block| block.records().first_chunk());
        let tallies = tallies.ok_or(io::ErrorKind::StorageFull)?;
        let mut trace = Self {
            header,
            blocks,
            slots: Slots::default(),
            catalog: Catalog::default(),
            sites: Sites::default(),
            definitions: None,
            rows: Arena::default(),
            launch_rows: 0,
            histograms: Arena::default(),
            timings: Default::default(),
            pauses: Default::default(),
            profile_switches: 0,
            throttling: os::process::Throttling::start(),
        };
        trace.describe_process(facts);
        if let Some(Err(why)) = &settings.max_size {
            let why = format!("{MAX_SIZE} was ignored: {why}");
            trace.define(&Definition::Gap(Gap { area: Area::Timeline, why }));
        }

        calibration::anchor(&header.clock, anchor);
        let born = Some(live.born_monotonic_ns.get()).filter(|born| *born != 0);
        header.born_monotonic_ns.set(born.unwrap_or(header.clock.monotonic_ns.get()));
        header.version.set(FORMAT_VERSION);
        header.id.set(id);
        header.pid.set(std::process::id().into());
        trace.refresh();
        header.magic.publish(MAGIC);
        live.publish(header, tallies);
        for (early, totals) in
            live.early_console.iter().flatten().zip(header.console.as_flattened())
        {
            totals.writes.add_shared(early.writes.take());
            totals.bytes.add_shared(early.bytes.take());
            totals.ticks.add_shared(early.ticks.take());
        }
        Ok(trace)
    }

    fn describe_process(&mut self, facts: &[Definition]) {
        for (id, known) in FUNCTIONS.iter().enumerate() {
            let (layer, kind, cell) = (known.layer, known.kind, known.cell);
            let function = definition::Function { name: known.name.into(), layer, kind, cell };
            self.define(&Definition::Function(id as FunctionId, function));
        }
        let (host, os) = os::process::host_and_system();
        self.define(&Definition::Process(definition::Process {
            host,
            rank: RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()),
            command: mask_command(os::process::arguments()),
            os,
            cpu: crate::cpu::name(),
            shim_version: env!("CARGO_PKG_VERSION").into(),
        }));
        self.note_settings();
        for fact in facts {
            self.define(fact);
        }
    }

    /// Called at the first call, and again when the driver starts: the program may set some.
    pub fn note_settings(&mut self) {
        for name in RECORDED_VARIABLES {
            if let Some(value) = std::env::var_os(name) {
                self.define(&Definition::Setting((*name).into(), text(value.as_encoded_bytes())));
            }
        }
    }

    pub fn define(&mut self, definition: &Definition) -> Option<()> {
        let record = definition.encode()?;
        if self.definitions.is_none_or(|block| !block.append(&record)) {
            let block = self.blocks.for_totals(BlockKind::Definitions, 0)?;
            self.definitions = Some(block);
            block.append(&record).then_some(())?;
        }
        Some(())
    }

    pub fn add_row(&mut self, key: RowKey, slot: u32) -> Option<&'static Row> {
        if matches!(key.class, Class::Launch | Class::Captured) && key.subject != 0 {
            (self.launch_rows < MOST_LAUNCH_ROWS).then(|| self.launch_rows += 1)?;
        }
        (self.rows.count < MOST_ROWS + self.slots.count() * MORE_ROWS_PER_SLOT).then_some(())?;
        self.rows.add(&mut self.blocks, BlockKind::Rows, |row| {
            row.key.set(key.pack());
            row.slot.set(slot.into());
        })
    }

    pub fn add_histogram(&mut self, key: RowKey) -> Option<&'static Histogram> {
        self.histograms.add(&mut self.blocks, BlockKind::Histograms, |new| new.key.set(key.pack()))
    }

    pub fn timing(&mut self, timed: Timed) -> Option<&'static Timing> {
        let (arena, known) = &mut self.timings;
        if arena.count < MOST_TIMINGS && !known.contains_key(&timed) {
            let new =
                arena.add(&mut self.blocks, BlockKind::Timings, |new| new.key.set(timed.pack()));
            known.insert(timed, new?);
        }
        known.get(&timed).copied()
    }

    pub fn add_pause(&mut self, start: u64, ticks: u64, cpu_ticks: u64) -> Option<()> {
        let (arena, last) = &mut self.pauses;
        if arena.count < MOST_PAUSES {
            *last =
                arena.add(&mut self.blocks, BlockKind::Pauses, |new| new.start_ticks.set(start));
        }
        last.as_ref()?.cpu_ticks.add(cpu_ticks);
        last.as_ref()?.ticks.add(ticks);
        Some(())
    }

    pub fn add_profile_switch(&mut self, ticks: u64, is_on: bool) -> Option<()> {
        (self.profile_switches < MOST_PROFILE_SWITCHES).then(|| self.profile_switches += 1)?;
        self.define(&Definition::Profile(ticks, is_on))
    }

    /// Brings up to date what would otherwise be known only at exit.
    pub fn refresh(&self) {
        calibration::refine(&self.header.clock);
        self.header.peak_rss_bytes.set(os::process::peak_rss_bytes());
        live::get().inspect(|live| self.header.sampling_ticks.set(live.gpu.spent.get()));
        if let Some(ns) = self.throttling.as_ref().and_then(|it| it.since_start_ns()) {
            self.header.throttled_ns.set(ns + 1);
        }
    }
}

/// After an error the trace stays where it is, and the user's folder still points to it.
pub fn note_exit() {
    if crate::call::thread::has_trace() {
        crate::cold::with_trace(|trace| {
            trace.refresh();
            trace.header.exit_ticks.set(clock::now());
            trace.blocks.file.deliver().ok()
        });
    }
}
