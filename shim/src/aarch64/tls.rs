//! A few words of initial-exec thread-local storage: no call to reach them, and no destructor.

use crate::call::thread::Local;
use std::arch::asm;

crate::os::thread::define_local!();

/// `Local` is not `Sync`, so the reference cannot leave the thread that it lives as long as.
#[inline(always)]
pub fn local() -> &'static Local {
    let (thread, offset): (usize, usize);
    // SAFETY: this is the ABI's initial-exec sequence, and zeros are a valid `Local`.
    unsafe {
        asm!(
            "mrs {0}, tpidr_el0",
            "adrp {1}, :gottprel:cuwhy_local",
            "ldr {1}, [{1}, :gottprel_lo12:cuwhy_local]",
            out(reg) thread,
            out(reg) offset,
            options(pure, nomem, nostack),
        );
        &*std::ptr::with_exposed_provenance(thread + offset)
    }
}
