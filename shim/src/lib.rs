//! The library that lives in the traced process. `docs/architecture.md` has the overview.
//!
//! The program comes first: nothing here starts a thread, installs a signal handler, keeps a
//! descriptor open or calls the program's allocator on a hot path.

mod call;
mod cold;
mod console;
mod cures;
mod driver;
mod gl;
mod gpu;
mod hooks;
mod linux;
mod live;
mod nvtx;
mod python;
mod settings;
mod trace;
mod x86_64;

use linux as os;
use x86_64 as cpu;
