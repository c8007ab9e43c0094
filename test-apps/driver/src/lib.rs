//! A `libcuda.so.1`, and an NVML to go with it, for machines with no GPU.
//!
//! Device memory is host memory, and a kernel is a host function that runs at its launch. Only
//! time is asynchronous: each stream knows when its work would end, and waits last until then.

#[macro_use]
mod export;

mod device;
mod graph;
mod graphics;
mod kernels;
mod launch;
mod memory;
mod module;
mod nvml;
mod proc_address;
mod scenario;
mod state;
mod status;
mod stream;

/// Tells cuwhy to mark its reports as simulated.
#[unsafe(no_mangle)]
extern "C" fn cuwhy_simulated_driver() {}
