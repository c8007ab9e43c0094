//! The user's instructions, read once, before the program can change its environment.

use cuwhy_format::settings::{self as names, GpuTiming};
use once_cell::race::OnceBox;
use std::env::var_os;
use std::ffi::CString;
use std::path::PathBuf;

pub struct Settings {
    pub folder: PathBuf,
    pub max_size: Option<Result<u64, String>>,
    pub gpu: Result<GpuTiming, &'static str>,
    pub cure: Option<CString>,
    #[cfg_attr(windows, allow(dead_code))]
    pub patch: bool,
    pub share: bool,
}

static SETTINGS: OnceBox<Settings> = OnceBox::new();

/// `None` when there is nowhere to record to, and the shim only forwards.
#[inline]
pub fn get() -> Option<&'static Settings> {
    SETTINGS.get()
}

pub fn read() -> Option<&'static Settings> {
    let settings = Settings {
        folder: std::path::absolute(var_os(names::DIR)?).ok()?,
        max_size: var_os(names::MAX_SIZE)
            .map(|size| names::parse_max_size(&size.to_string_lossy())),
        gpu: var_os(names::GPU)
            .map_or(Ok(GpuTiming::Sampled), |it| GpuTiming::parse(&it.to_string_lossy())),
        cure: var_os(names::CURE).and_then(|cure| CString::new(cure.into_encoded_bytes()).ok()),
        patch: var_os(names::PATCH).is_none_or(|value| value != "0"),
        share: var_os(names::SHARE).is_some_and(|value| value == "1"),
    };
    Some(SETTINGS.get_or_init(|| Box::new(settings)))
}
