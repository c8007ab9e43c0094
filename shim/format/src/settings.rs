//! The `CUWHY_*` variables, through which the command and the user instruct the shim.

/// The folder to record into. Without it the shim does nothing.
pub const DIR: &str = "CUWHY_DIR";
pub const MAX_SIZE: &str = "CUWHY_MAX_SIZE";
/// `0` leaves the code of statically linked runtimes alone.
pub const PATCH: &str = "CUWHY_PATCH";
/// `1` gives traces the permissions of ordinary files.
pub const SHARE: &str = "CUWHY_SHARE";
/// One of [`GpuTiming::NAMES`].
pub const GPU: &str = "CUWHY_GPU";
/// Set by `cuwhy prove` alone: [`CACHE_QUERIES`], or a variable to unset as CUDA starts.
pub const CURE: &str = "CUWHY_CURE";
pub const CACHE_QUERIES: &str = "cache-queries";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GpuTiming {
    #[default]
    Sampled,
    Exact,
    Off,
}

impl GpuTiming {
    pub const NAMES: [&str; 3] = ["sampled", "exact", "off"];

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let position = Self::NAMES.iter().position(|name| name.eq_ignore_ascii_case(text.trim()));
        Ok([Self::Sampled, Self::Exact, Self::Off]
            [position.ok_or("expected sampled, exact or off")?])
    }
}

pub const DEFAULT_MAX_SIZE: u64 = 128 << 20;
pub const SMALLEST_MAX_SIZE: u64 = 1 << 20;
pub const LARGEST_MAX_SIZE: u64 = 16 << 30;

/// Reads a size such as `64M`, `1.5 GiB` or `2000000`. Every unit is a power of 1,024.
pub fn parse_max_size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        _ => None,
    };
    let (Ok(number), Some(shift)) = (number.trim().parse::<f64>(), shift) else {
        return Err("expected a size such as 64M or 1G".into());
    };
    let bytes = (number * f64::from(1 << shift)) as u64;
    if (SMALLEST_MAX_SIZE..=LARGEST_MAX_SIZE).contains(&bytes) {
        Ok(bytes)
    } else {
        Err("expected a size from 1M to 16G".into())
    }
}

#[cfg(test)]
mod tests {
    use super::parse_max_size;

    #[test]
    fn sizes_read_as_people_type_them() {
        for text in ["64M", "64m", "64 MiB", "64MB", " 65536k ", "67108864", "0.0625G"] {
            assert_eq!(parse_max_size(text), Ok(64 << 20), "{text}");
        }
        for text in ["", "M", "64 apples", "-1M", "100", "1T", "99999999999G", "1,5G"] {
            assert!(parse_max_size(text).is_err(), "{text}");
        }
    }
}
