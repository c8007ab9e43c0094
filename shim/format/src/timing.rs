//! Time on the GPU, in nanoseconds: a weighted sample of it, or all of it from CUPTI.

use crate::Word;
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

/// The uncertainty of a sample is a large part of a kernel that is shorter than this.
pub const SHORT_NS: f64 = 10_000.0;

/// What a [`Timing`] is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timed {
    /// A launch definition.
    Launch(u32),
    /// The same, as a node of a graph.
    Node(u32),
    /// A packed route.
    Copy(u32),
    Fill(u32),
}

impl Timed {
    pub fn pack(self) -> u64 {
        let (tag, subject) = match self {
            Self::Launch(launch) => (0, launch),
            Self::Node(launch) => (1, launch),
            Self::Copy(route) => (2, route),
            Self::Fill(route) => (3, route),
        };
        tag << 32 | u64::from(subject)
    }

    pub fn unpack(word: u64) -> Option<Self> {
        let kinds = [Self::Launch, Self::Node, Self::Copy, Self::Fill];
        Some(kinds.get((word >> 32) as usize)?(word as u32))
    }
}

/// Sums over samples. Each sample is weighted by the number of launches that it stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub samples: f64,
    pub weight: f64,
    pub weight_squares: f64,
    pub time: f64,
    pub time_squares: f64,
    /// How far each may be off, either way.
    pub error: f64,
    pub bytes: f64,
}

impl Sums {
    pub fn of(weight: f64, time: f64, error: f64, bytes: f64) -> Self {
        let weighted = [weight, time, time * time, error, bytes].map(|value| weight * value);
        let [weight_squares, time, time_squares, error, bytes] = weighted;
        Self { samples: 1.0, weight, weight_squares, time, time_squares, error, bytes }
    }

    fn to_array(self) -> [f64; 7] {
        let Self { samples, weight, weight_squares, time, time_squares, error, bytes } = self;
        [samples, weight, weight_squares, time, time_squares, error, bytes]
    }

    fn from_array(sums: [f64; 7]) -> Self {
        let [samples, weight, weight_squares, time, time_squares, error, bytes] = sums;
        Self { samples, weight, weight_squares, time, time_squares, error, bytes }
    }

    pub fn plus(self, other: Self) -> Self {
        let (own, other) = (self.to_array(), other.to_array());
        Self::from_array(std::array::from_fn(|index| own[index] + other[index]))
    }

    pub fn mean(&self) -> Option<f64> {
        Some(self.time / self.weight).filter(|mean| mean.is_finite() && self.samples >= 1.0)
    }

    /// The standard deviation of one launch's time.
    pub fn deviation(&self) -> Option<f64> {
        Some((self.time_squares / self.weight - self.mean()?.powi(2)).max(0.0).sqrt())
    }
}

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Timing {
    /// A packed [`Timed`].
    pub key: Word,
    /// [`Sums`], as the bits of floating-point numbers.
    sums: [Word; 7],
    pub exact_count: Word,
    pub exact_ns: Word,
}

impl Timing {
    pub fn sums(&self) -> Sums {
        Sums::from_array(self.sums.each_ref().map(|word| f64::from_bits(word.get())))
    }

    pub fn add(&self, sample: Sums) {
        for (word, sum) in self.sums.iter().zip(self.sums().plus(sample).to_array()) {
            word.set(sum.to_bits());
        }
    }
}
