//! The generic timer, which runs at one rate on every core.

use std::arch::asm;

/// The timer runs at 1 GHz on Grace and at about 31 MHz on Jetson. It is scaled to about the first,
/// since the shim counts whole ticks in a microsecond.
#[inline(always)]
pub fn now() -> u64 {
    let (count, rate): (u64, u64);
    // SAFETY: Linux lets programs read both. Without the barrier the read could be made early.
    unsafe {
        asm!(
            "isb",
            "mrs {}, cntvct_el0",
            "mrs {}, cntfrq_el0",
            out(reg) count,
            out(reg) rate,
            options(nostack, nomem, preserves_flags),
        );
    }
    count << (rate as u32 | 1 << 20).leading_zeros().saturating_sub(2)
}

#[inline(always)]
pub fn is_counter() -> bool {
    true
}
