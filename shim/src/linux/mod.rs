//! Everything that is particular to Linux and glibc.

mod cgroup;
pub mod clock;
mod counters;
pub mod cupti;
mod exports;
pub mod file;
mod heap;
pub mod loader;
pub mod memory;
pub mod module;
mod patch;
pub mod placement;
pub mod process;
pub mod redirect;
pub mod stack;
mod start;
pub mod stdio;
pub mod thread;
