//! Everything that is particular to x86-64.

pub mod clock;
#[cfg(unix)]
mod system_v;
#[cfg(windows)]
mod windows;

use std::arch::x86_64::__cpuid;
#[cfg(unix)]
pub use system_v::*;
#[cfg(windows)]
pub use windows::*;

/// The processor's own name for itself.
pub fn name() -> Option<String> {
    let words = (0x8000_0002..=0x8000_0004).map(__cpuid).flat_map(|r| [r.eax, r.ebx, r.ecx, r.edx]);
    let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).take_while(|byte| *byte != 0).collect();
    Some(String::from_utf8(bytes).ok()?.trim().into())
}

/// Starts to fetch a line that is about to be written. Any address will do.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: it is only a hint.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}
