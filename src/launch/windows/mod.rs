//! Starting and watching a program on Windows.

pub mod cache;
pub mod child;
pub mod inspect;
pub mod terminal;
pub mod tree;

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// As `cmd.exe` finds it: here first, and with any extension in `PATHEXT`.
pub fn program(name: &OsStr) -> PathBuf {
    let looks_here = env::var_os("NoDefaultCurrentDirectoryInExePath").is_none();
    let here = looks_here.then(|| which::which(Path::new(".").join(name)).ok()).flatten();
    here.or_else(|| which::which(name).ok()).unwrap_or(name.into())
}

/// Under the driver's name the same file is a proxy.
pub const SHIM_NAME: &str = "cuwhy.dll";
pub const DRIVER_NAME: &str = "nvcuda.dll";
pub const NVML_NAME: &str = "nvml.dll";
