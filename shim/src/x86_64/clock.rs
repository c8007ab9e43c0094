//! The cheapest clock that runs at one rate on every core.

use crate::os;
use std::arch::x86_64::{__cpuid, _rdtsc};
use std::sync::atomic::{AtomicU8, Ordering};

const UNDECIDED: u8 = 0;
const COUNTER: u8 = 1;
const SYSTEM: u8 = 2;

static SOURCE: AtomicU8 = AtomicU8::new(UNDECIDED);

#[inline(always)]
pub fn now() -> u64 {
    if is_counter() { counter() } else { without_counter() }
}

/// Whether `now` is the counter that the express hooks read.
#[inline(always)]
pub fn is_counter() -> bool {
    SOURCE.load(Ordering::Relaxed) == COUNTER
}

#[inline(always)]
fn counter() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { _rdtsc() }
}

#[cold]
fn without_counter() -> u64 {
    if SOURCE.load(Ordering::Relaxed) == SYSTEM {
        return os::clock::monotonic_ns();
    }
    // Decided on first use: under a hypervisor `cpuid` takes tens of microseconds.
    let is_invariant = __cpuid(0x8000_0007).edx & 1 << 8 != 0;
    SOURCE.store(if is_invariant { COUNTER } else { SYSTEM }, Ordering::Relaxed);
    now()
}
