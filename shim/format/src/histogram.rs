//! Durations in logarithmic buckets, four to each doubling.

use crate::Word;
use std::ops::Range;
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

/// Samples shorter than this are the trivial ones, which stand for the calls that were not timed.
/// With cold caches a query of a few instructions can take one microsecond.
pub const TRIVIAL_US: u64 = 2;

/// Reaches 2^40 ticks, some minutes. Longer calls share the last bucket.
pub const BUCKETS: usize = 158;

#[derive(Clone, Debug, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Histogram {
    /// A packed [`crate::row::RowKey`], of which only the two functions count.
    pub key: Word,
    pub max_ticks: Word,
    pub buckets: [Word; BUCKETS],
}

impl Histogram {
    #[inline]
    pub fn add(&self, ticks: u64) {
        self.buckets[bucket_of(ticks)].add(1);
        self.max_ticks.set(self.max_ticks.get().max(ticks));
    }
}

#[inline]
pub fn bucket_of(ticks: u64) -> usize {
    let shift = (ticks | 4).ilog2() - 2;
    (shift as usize * 4 + (ticks >> shift) as usize).min(BUCKETS - 1)
}

/// The durations that fall in a bucket.
pub fn span_of(bucket: usize) -> Range<u64> {
    let start = |bucket: usize| match bucket {
        0..4 => bucket as u64,
        _ => (4 + bucket as u64 % 4) << (bucket / 4 - 1),
    };
    start(bucket)..start(bucket + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_buckets_tile_the_durations() {
        for bucket in 0..BUCKETS {
            let span = span_of(bucket);
            assert_eq!((bucket_of(span.start), bucket_of(span.end - 1)), (bucket, bucket));
        }
        assert_eq!(bucket_of(u64::MAX), BUCKETS - 1);
    }
}
