//! The distribution of a function's durations, mergeable across processes.

use super::blocks::Clock;
use crate::units::{Count, Nanos};
use cuwhy_format::histogram::{Histogram, TRIVIAL_US, span_of};

const TRIVIAL: Nanos = Nanos::micros(TRIVIAL_US);

#[derive(Clone, Default)]
pub struct Durations {
    /// The shortest and longest duration of each bucket, and its weight.
    buckets: Vec<(Nanos, Nanos, f64)>,
    pub max: Option<Nanos>,
}

impl Durations {
    pub fn read(histogram: &Histogram, clock: &Clock) -> Self {
        let time = |ticks| clock.duration(ticks) - clock.read_cost;
        let filled = histogram.buckets.iter().enumerate().filter(|(_, count)| count.get() > 0);
        let buckets: Vec<_> = filled
            .map(|(index, count)| {
                (time(span_of(index).start), time(span_of(index).end), count.get() as f64)
            })
            .collect();
        Self { max: (!buckets.is_empty()).then(|| time(histogram.max_ticks.get())), buckets }
    }

    pub fn merge(&mut self, other: &Self) {
        self.buckets.extend(&other.buckets);
        self.max = self.max.max(other.max);
    }

    /// Spreads the calls that were not timed over the trivial samples.
    pub fn add_untimed(&mut self, untimed: Count) {
        let is_trivial = |bucket: &&mut (Nanos, Nanos, f64)| bucket.0 < TRIVIAL;
        let samples: f64 = self.buckets.iter_mut().filter(is_trivial).map(|bucket| bucket.2).sum();
        for bucket in self.buckets.iter_mut().filter(is_trivial) {
            bucket.2 *= 1.0 + untimed.0 as f64 / samples;
        }
    }

    pub fn quantile(&mut self, quantile: f64) -> Option<Nanos> {
        self.buckets.sort_by_key(|(shortest, ..)| *shortest);
        let mut left = quantile * self.buckets.iter().map(|(.., weight)| weight).sum::<f64>();
        for (shortest, longest, weight) in &self.buckets {
            if left <= *weight {
                return self.max.min(Some(*shortest + (*longest - *shortest).times(left / weight)));
            }
            left -= weight;
        }
        self.max
    }
}
