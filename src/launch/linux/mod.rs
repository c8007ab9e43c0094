//! Starting and watching a program on Linux.

pub mod cache;
pub mod child;
mod inherited;
pub mod inspect;
pub mod terminal;
pub mod tree;

use std::ffi::OsStr;

pub fn program(name: &OsStr) -> &OsStr {
    name
}

pub const SHIM_NAME: &str = "libcuwhy.so";
pub const DRIVER_NAME: &str = "libcuda.so.1";
pub const NVML_NAME: &str = "libnvidia-ml.so.1";
