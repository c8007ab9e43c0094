//! Loads its kernel from a fatbin with the flag that `nvcc -G` sets, and takes as long as such a
//! kernel would. A real one would need the toolkit.

use crate::gpu::{Gpu, KERNELS, Result};
use cudarc::nvrtc::Ptx;

const RELEASE_FLAGS: u64 = 0x11;
const DEBUG_FLAGS: u64 = 0x13;

pub fn run(cured: bool) -> Result {
    let (flags, busy_us) = if cured { (RELEASE_FLAGS, 300) } else { (DEBUG_FLAGS, 3000) };
    Gpu::with(Ptx::from_binary(fatbin(flags)))?.frames(100, busy_us)
}

/// The fatbin's header, and then one entry: PTX 6.4 for sm_52.
fn fatbin(flags: u64) -> Vec<u8> {
    let mut ptx = KERNELS.as_bytes().to_vec();
    let length = (ptx.len() + 1).next_multiple_of(8);
    ptx.resize(length, 0);
    let header = [0x0010_0001_ba55_ed50, 80 + length as u64];
    let entry = [
        0x0000_0050_0101_0001,
        length as u64,
        64 << 32,
        52 << 32 | 0x0006_0004,
        0,
        flags,
        0,
        0,
        72,
        0,
    ];
    header.into_iter().chain(entry).flat_map(u64::to_le_bytes).chain(ptx).collect()
}
