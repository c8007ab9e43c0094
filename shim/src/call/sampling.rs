//! Decides which trivial queries are timed, and which calls have their stacks taken.

use super::frame::Frame;
use crate::cold;
use cuwhy_format::histogram::TRIVIAL_US;
use cuwhy_format::layout::{CELLS, Cell};
use cuwhy_format::ledger::Scale;

/// This many trivial calls in a row, and timing gives way to sampling.
const TRIVIAL_RUN: i16 = 8;
/// Stands for such a run while calls go by untimed.
const IN_GAP: i16 = TRIVIAL_RUN + 1;
/// After a slow call, timing goes on for one more call for each this many microseconds that it
/// took, so a query that is slow one time in a hundred stays timed.
const US_PER_FURTHER_CALL: u64 = 2;
const MOST_FURTHER_CALLS: u64 = 4096;
/// The gaps between samples average half of the count so far, up to this.
const LONGEST_MEAN_GAP: u64 = 16_000;
/// A stack costs tens of microseconds. One is taken for each this much time in calls: often at
/// first, for the sake of short runs, and then less and less.
const FIRST_US_PER_STACK: u64 = 2000;
const LAST_US_PER_STACK: u64 = 100_000;

/// The attribute that a query asks for, or 0. Its cell is that many after the function's first.
#[inline]
pub fn attribute(frame: &Frame) -> u16 {
    frame.register(1) as u16 & frame.hook.cell_mask
}

/// Counts a call, unless the counting code has, and says whether it is to be timed.
#[inline]
pub fn count(cell: &Cell) -> bool {
    let left = cell.left();
    cell.set(cell.count() + u64::from(left >= 0), (left - 1).max(0) as u16);
    left <= 0
}

pub fn time_next(cell: &Cell) {
    cell.set(cell.count(), 0);
}

/// Xorshift. The gaps only have to avoid falling into step with the program.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1)
    }

    /// Uniform from 0 to twice the mean.
    pub fn around(&mut self, mean: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        ((u128::from(self.0) * u128::from(2 * mean + 1)) >> 64) as u64
    }
}

/// What a timed query is good for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// It stands for itself alone.
    Single,
    /// It stands for about that many calls.
    Trivial(u64),
    /// After a gap, the way through the shim is cold and takes far longer than the query. So this
    /// call only warms it, and the next is the sample.
    WarmUp,
}

pub struct Sampler {
    random: Random,
    microsecond: u64,
    /// How many trivial calls each cell has had in a row; negative after a slow one.
    runs: Vec<i16>,
}

impl Sampler {
    pub fn new(seed: u64, scale: Scale) -> Self {
        Self { random: Random::new(seed), microsecond: scale.microsecond, runs: vec![0; 2 * CELLS] }
    }

    /// Sets the cell's next sample, and judges this one.
    pub fn plan(&mut self, cell: &Cell, nested: bool, index: usize, ticks: u64) -> Reading {
        let run = &mut self.runs[2 * index + usize::from(nested)];
        if ticks >= TRIVIAL_US * self.microsecond {
            let further = (ticks / self.microsecond / US_PER_FURTHER_CALL).min(MOST_FURTHER_CALLS);
            *run = (*run).min(-(further as i16));
            return Reading::Single;
        }
        if *run == IN_GAP {
            *run = TRIVIAL_RUN;
            return Reading::WarmUp;
        }
        *run = (*run + 1).min(TRIVIAL_RUN);
        let mean = if *run < TRIVIAL_RUN { 0 } else { (cell.count() / 2).min(LONGEST_MEAN_GAP) };
        let gap = self.random.around(mean);
        cell.set(cell.count(), gap as u16);
        if gap > 0 {
            *run = IN_GAP;
        }
        Reading::Trivial(gap + 1)
    }
}

/// Takes a stack at random moments of the time that a thread spends in calls.
#[repr(C)]
pub struct SiteSampler {
    due_in: u64,
    period: u64,
    longest_period: u64,
    random: Random,
}

impl SiteSampler {
    pub fn new(seed: u64, scale: Scale) -> Self {
        let (period, mut random) = (FIRST_US_PER_STACK * scale.microsecond, Random::new(seed));
        Self {
            due_in: random.around(period / 2),
            period,
            longest_period: LAST_US_PER_STACK * scale.microsecond,
            random,
        }
    }

    #[inline(always)]
    pub fn is_due(&self, ticks: u64) -> bool {
        ticks > self.due_in
    }

    /// `key` gives a packed row key.
    #[inline(always)]
    pub fn spend(&mut self, key: impl FnOnce() -> u64, ticks: u64, slot: u32) {
        if self.is_due(ticks) { self.sample(key(), ticks, slot) } else { self.due_in -= ticks }
    }

    #[cold]
    #[inline(never)]
    fn sample(&mut self, key: u64, ticks: u64, slot: u32) {
        cold::if_free(|trace| trace.weigh_site(key, slot, ticks.max(self.period)));
        self.period = (self.period + self.period / 16).min(self.longest_period);
        self.due_in = self.random.around(self.period);
    }
}
