//! A thread's index of its own rows.

use crate::{cold, live};
use cuwhy_format::api::FunctionId;
use cuwhy_format::api::status::{NOT_READY, SUCCESS};
use cuwhy_format::histogram::Histogram;
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::{Class, Row, RowKey};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct Place(&'static Row, Option<&'static Histogram>);

impl Place {
    /// The row's packed key.
    pub fn key(self) -> u64 {
        self.0.key.get()
    }

    #[inline(always)]
    pub fn add_time(self, ticks: u64) {
        let Self(row, histogram) = self;
        row.count.add(1);
        row.ticks.add(ticks);
        if let Some(histogram) = histogram {
            histogram.add(ticks);
        }
    }

    #[inline(always)]
    pub fn add_bytes(self, bytes: u64) {
        self.0.amount.add(bytes);
    }

    #[inline(always)]
    fn add(self, sample: Sample) {
        self.add_time(sample.ticks);
        self.0.nested_ticks.add(sample.below);
        self.add_bytes(sample.bytes);
        if sample.is_trivial {
            self.0.trivial_count.add(1);
            self.0.trivial_ticks.add(sample.ticks);
        }
    }
}

pub struct Sample {
    pub ticks: u64,
    pub below: u64,
    pub bytes: u64,
    pub is_trivial: bool,
}

pub struct Rows {
    places: FxHashMap<u64, Place>,
    histograms: FxHashMap<(FunctionId, FunctionId), &'static Histogram>,
    slot: u32,
    /// Whether the trace has refused a row that names a launch, and any other row.
    refused: [bool; 2],
}

/// Counts calls that have no row. Any thread may, in any state.
#[cold]
pub fn tally(function: FunctionId, calls: u64, status: u32) -> Option<()> {
    let tally = live::get()?.tallies()?.get(usize::from(function))?;
    tally.count.add_shared(calls);
    tally.failed.add_shared(u64::from(status != SUCCESS && status != NOT_READY));
    Some(())
}

impl Rows {
    pub fn new(slot: u32) -> Self {
        Self {
            places: Default::default(),
            histograms: Default::default(),
            slot,
            refused: [false; 2],
        }
    }

    /// `must_count` is false for a call that its cell has counted.
    #[inline(always)]
    pub fn add(&mut self, key: RowKey, sample: Sample, must_count: bool) {
        let Some(place) = self.place(key) else {
            tally(key.function, must_count.into(), SUCCESS);
            tally(key.inner, 1, SUCCESS);
            return;
        };
        place.add(sample);
    }

    #[inline]
    pub fn row(&mut self, key: RowKey) -> Option<&'static Row> {
        self.place(key).map(|place| place.0)
    }

    pub fn existing(&self, key: RowKey) -> Option<Place> {
        self.places.get(&key.pack()).copied()
    }

    #[inline(always)]
    fn place(&mut self, key: RowKey) -> Option<Place> {
        match self.places.get(&key.pack()) {
            Some(place) => Some(*place),
            None => self.create(key),
        }
    }

    #[cold]
    #[inline(never)]
    fn create(&mut self, key: RowKey) -> Option<Place> {
        let names_launch = matches!(key.class, Class::Launch | Class::Captured) && key.subject != 0;
        let refused = usize::from(!names_launch);
        let place = (!self.refused[refused]).then(|| self.allocate(key)).flatten();
        self.refused[refused] = place.is_none();
        place.or_else(|| names_launch.then(|| self.place(RowKey { subject: 0, ..key })).flatten())
    }

    fn allocate(&mut self, key: RowKey) -> Option<Place> {
        let is_timed =
            !matches!(key.class, Class::Failure | Class::Status) && key.function != NO_FUNCTION;
        cold::with_trace(|trace| {
            let row = trace.add_row(key, self.slot)?;
            let functions = (key.function, key.inner);
            if is_timed && !self.histograms.contains_key(&functions) {
                self.histograms.extend(trace.add_histogram(key).map(|new| (functions, new)));
            }
            if is_timed && !key.nested {
                trace.weigh_site(key.pack(), self.slot, 0);
            }
            let place = Place(row, self.histograms.get(&functions).copied());
            self.places.insert(key.pack(), place);
            Some(place)
        })
    }
}
