//! From samples to an estimate of the time that work took on the GPU, with its range.

use crate::units::{Count, Nanos};
use cuwhy_format::timing::{Sums, Timing};
use std::iter::Sum;
use std::ops::Add;

/// Kernels' times have long tails, so the range is wider than a 95% interval would be.
const DEVIATIONS: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GpuTime {
    pub total: Nanos,
    pub low: Nanos,
    pub high: Nanos,
    pub is_estimate: bool,
}

impl GpuTime {
    pub fn exact(total: Nanos) -> Self {
        Self { total, low: total, high: total, is_estimate: false }
    }

    /// The same for each of `part` launches as for each of `whole`.
    pub fn scaled(self, part: Count, whole: Count) -> Self {
        let [total, low, high] =
            [self.total, self.low, self.high].map(|it| it.times(part.share_of(whole)));
        Self { total, low, high, is_estimate: self.is_estimate || part != whole }
    }

    /// For work that was never sampled, and is only taken to be like this.
    pub fn as_guess(self) -> Self {
        Self { low: Nanos::ZERO, high: self.high + self.high, is_estimate: true, ..self }
    }
}

impl Add for GpuTime {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            low: self.low + other.low,
            high: self.high + other.high,
            is_estimate: self.is_estimate || other.is_estimate,
        }
    }
}

/// Nothing, if no part is known.
impl Sum<GpuTime> for Option<GpuTime> {
    fn sum<I: Iterator<Item = GpuTime>>(parts: I) -> Self {
        parts.reduce(Add::add)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Measured {
    sums: Sums,
    exact_count: Count,
    exact: Nanos,
}

impl Measured {
    pub fn of(timing: &Timing) -> Self {
        Self {
            sums: timing.sums(),
            exact_count: Count(timing.exact_count.get()),
            exact: Nanos(timing.exact_ns.get()),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.sums = self.sums.plus(other.sums);
        self.exact_count += other.exact_count;
        self.exact += other.exact;
    }

    pub fn exact_total(&self) -> Option<GpuTime> {
        (self.exact_count.0 > 0).then_some(GpuTime::exact(self.exact))
    }

    /// The time of that many, which moved `bytes` if their time follows their size.
    pub fn total(&self, count: Count, bytes: Option<u64>) -> Option<GpuTime> {
        let (sums, launches) = (&self.sums, count.0 as f64);
        if self.exact_count.0 > 0 && (self.exact_count >= count || sums.samples < 1.0) {
            return Some(GpuTime::exact(self.exact).scaled(count, self.exact_count));
        }
        let mean = sums.mean()?;
        let by_size = bytes.map(|bytes| bytes as f64 * sums.weight / sums.bytes);
        let scale = by_size.filter(|scale| scale.is_finite()).unwrap_or(launches);
        let effective = (sums.weight.powi(2) / sums.weight_squares).max(1.0);
        let unseen = (1.0 - sums.samples / launches).max(0.0);
        // Few samples say little of the spread, and one says nothing.
        let deviation = if sums.samples < 2.0 {
            mean / DEVIATIONS
        } else {
            sums.deviation()? * (1.0 + 4.0 / effective)
        };
        let margin =
            DEVIATIONS * deviation * (unseen / effective).sqrt() + sums.error / sums.weight;
        let [total, low, high] =
            [mean, mean - margin, mean + margin].map(|each| Nanos((each * scale) as u64));
        Some(GpuTime { total, low: low.min(total), high: high.max(total), is_estimate: true })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(samples: &[(f64, f64)]) -> Measured {
        let sums = samples.iter().map(|(weight, time)| Sums::of(*weight, *time, 0.0, 0.0));
        Measured { sums: sums.fold(Sums::default(), Sums::plus), ..Measured::default() }
    }

    #[test]
    fn a_sample_counts_for_the_launches_that_it_stands_for() {
        let time = measured(&[(1.0, 1000.0), (9.0, 100.0)]).total(Count(10), None).unwrap();
        assert_eq!(time.total, Nanos(1900));
        assert!(time.low < Nanos(1000) && time.high > Nanos(2800));
    }

    #[test]
    fn timing_every_launch_leaves_no_doubt_and_timing_none_no_figure() {
        let time = measured(&[(1.0, 1000.0), (1.0, 100.0)]).total(Count(2), None).unwrap();
        assert_eq!([time.low, time.high], [Nanos(1100); 2]);
        assert_eq!(measured(&[]).total(Count(2), None), None);
    }
}
