//! Times, counts and sizes. Their arithmetic saturates, because a trace can hold anything.

use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

macro_rules! quantity {
    ($name:ident) => {
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize,
        )]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl $name {
            pub const ZERO: Self = Self(0);

            pub fn times(self, factor: f64) -> Self {
                Self((self.0 as f64 * factor) as u64)
            }

            /// What part of `whole` this is; 0 if the whole is nothing.
            pub fn share_of(self, whole: Self) -> f64 {
                if whole.0 == 0 { 0.0 } else { self.0 as f64 / whole.0 as f64 }
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                parts.fold(Self::ZERO, Add::add)
            }
        }
    };
}

quantity!(Nanos);
quantity!(Count);
quantity!(Bytes);

impl Nanos {
    pub const fn micros(micros: u64) -> Self {
        Self(micros * 1000)
    }

    pub const fn millis(millis: u64) -> Self {
        Self(millis * 1_000_000)
    }

    /// As a Unix time.
    pub fn now() -> Self {
        Self(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64)
    }

    /// Reads a time such as `1.5s`, `200 ms` or `2m`. A bare number is seconds.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let scale = match unit.to_lowercase().as_str() {
            "ns" => Some(1.0),
            "us" | "µs" | "μs" => Some(1e3),
            "ms" => Some(1e6),
            "" | "s" | "sec" => Some(1e9),
            "m" | "min" => Some(60e9),
            "h" => Some(3600e9),
            _ => None,
        };
        let time =
            scale.zip(number.trim().parse::<f64>().ok()).map(|(scale, number)| scale * number);
        Ok(Self(
            time.filter(|time| *time >= 0.0).ok_or("expected a time such as 1.5s, 200ms or 2m")?
                as u64,
        ))
    }

    pub fn per(self, count: Count) -> Self {
        Self(self.0 / count.0.max(1))
    }
}

impl Count {
    /// "1 write", "2 writes".
    pub fn of(self, one: &str, many: &str) -> String {
        format!("{self} {}", if self.0 == 1 { one } else { many })
    }
}

/// A change in a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Delta(pub i64);

impl Delta {
    pub fn between(before: Nanos, after: Nanos) -> Self {
        Self((after.0 as f64 - before.0 as f64) as i64)
    }

    pub fn size(self) -> Nanos {
        Nanos(self.0.unsigned_abs())
    }

    pub fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor) as i64)
    }

    pub fn applied_to(self, time: Nanos) -> Nanos {
        Nanos(time.0.saturating_add_signed(self.0))
    }

    /// No further from nothing than `limit`, and nothing if that lies the other way.
    pub fn within(self, limit: Self) -> Self {
        Self(self.0.clamp(limit.0.min(0), limit.0.max(0)))
    }
}

impl Add for Delta {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Delta {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Delta {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self(0), Add::add)
    }
}

impl Display for Delta {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "{}{}", if self.0 < 0 { "-" } else { "+" }, self.size())
    }
}

/// Reads `5%`, or a fraction such as `0.05`. A bare `5` could be either, and is refused.
pub fn parse_share(text: &str) -> Result<f64, &'static str> {
    let share = match text.trim().strip_suffix('%') {
        Some(number) => number.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => text.trim().parse().ok().filter(|share| *share <= 1.0),
    };
    share
        .filter(|share| share.is_finite() && *share >= 0.0)
        .ok_or("expected a share such as 5% or 0.05")
}

/// Two or three significant digits, in the largest unit that gives at least 1.
fn scaled(value: u64, units: &[(f64, &str)], to: &mut fmt::Formatter) -> fmt::Result {
    let (size, unit) =
        units.iter().rfind(|(size, _)| value as f64 >= *size * 0.9995).unwrap_or(&units[0]);
    let value = value as f64 / size;
    write!(to, "{value:.*} {unit}", usize::from(value < 9.95 && *size > 1.0))
}

impl Display for Nanos {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        scaled(self.0, &[(1.0, "ns"), (1e3, "µs"), (1e6, "ms"), (1e9, "s"), (3.6e12, "h")], to)
    }
}

impl Display for Bytes {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        scaled(self.0, &[(1.0, "B"), (1e3, "kB"), (1e6, "MB"), (1e9, "GB"), (1e12, "TB")], to)
    }
}

impl Display for Count {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            0..1000 => write!(to, "{}", self.0),
            _ => write!(to, "{},{:03}", Self(self.0 / 1000), self.0 % 1000),
        }
    }
}

/// A share from 0 to 1, as a percentage that never rounds something down to nothing.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        ..0.05 => "under 0.1%".into(),
        percent @ ..0.95 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

/// A grid or a block, such as "256" or "16x16".
pub fn dimensions(size: [u32; 3]) -> String {
    match size {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("{x}x{y}"),
        [x, y, z] => format!("{x}x{y}x{z}"),
    }
}

/// Such as "0-3, 7". They must be in order.
pub fn ranges(numbers: impl IntoIterator<Item = u32>) -> String {
    const MOST: usize = 6;
    let numbers = Vec::from_iter(numbers);
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let mut runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let mut parts: Vec<_> = runs.by_ref().take(MOST).map(range).collect();
    let rest = runs.flatten().count();
    parts.extend((rest > 0).then(|| format!("and {rest} more")));
    parts.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_write_them() {
        assert_eq!(Count(1_002_003).to_string(), "1,002,003");
        assert_eq!(
            [0, 734_000, 999_700, 7_300_000_000].map(|ns| Nanos(ns).to_string()),
            ["0 ns", "734 µs", "1.0 ms", "7.3 s"]
        );
        assert_eq!(ranges([0, 1, 2, 3, 7]), "0-3, 7");
        assert_eq!([0.0001, 0.004, 0.8].map(percent), ["under 0.1%", "0.4%", "80%"]);
    }
}
