//! Everything that is particular to Linux and glibc.

pub mod cgroup;
pub mod clock;
pub mod cupti;
mod elf;
mod exports;
pub mod file;
mod heap;
pub mod loader;
pub mod memory;
mod patch;
pub mod placement;
pub mod process;
mod redirect;
pub mod stack;
mod start;
pub mod stdio;
pub mod thread;
