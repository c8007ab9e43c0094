//! The library that lives in the traced process. `docs/architecture.md` has the overview.
//!
//! The program comes first: nothing here starts a thread, installs a signal handler, keeps a
//! descriptor open or calls the program's allocator on a hot path.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod call;
mod cold;
mod console;
mod cures;
mod driver;
mod gl;
mod gpu;
mod hooks;
#[cfg(target_os = "linux")]
mod linux;
mod live;
mod loader;
mod nvtx;
mod python;
mod settings;
mod trace;
#[cfg(windows)]
mod windows;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use aarch64 as cpu;
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(windows)]
use windows as os;
#[cfg(target_arch = "x86_64")]
use x86_64 as cpu;
