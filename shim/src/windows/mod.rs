//! Everything that is particular to Windows.
//!
//! The library hooks the real driver's own export table, whatever loads that and by whichever path.
//! Named `nvcuda.dll` it is a proxy as well, and its exports lead to the driver in System32.

mod children;
pub mod clock;
pub mod cupti;
pub mod file;
pub mod loader;
pub mod memory;
pub mod module;
pub mod placement;
pub mod process;
pub mod proxy;
pub mod redirect;
pub mod stack;
mod start;
pub mod stdio;
pub mod thread;
