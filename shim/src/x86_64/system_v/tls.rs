//! A few words of initial-exec thread-local storage: no call to reach them, and no destructor.

use crate::call::thread::Local;
use std::arch::asm;

crate::os::thread::define_local!();

/// `Local` is not `Sync`, so the reference cannot leave the thread that it lives as long as.
#[inline(always)]
pub fn local() -> &'static Local {
    let local: *const Local;
    // SAFETY: this is the ABI's initial-exec sequence, and zeros are a valid `Local`.
    unsafe {
        asm!(
            "mov {0}, fs:0",
            "add {0}, [rip + cuwhy_local@gottpoff]",
            out(reg) local,
            options(pure, nomem, nostack),
        );
        &*local
    }
}

/// Where every thread's `cells` is, from its `fs` register.
pub fn cells_offset() -> i32 {
    let offset: isize;
    // SAFETY: it reads the shim's own table of offsets.
    unsafe {
        asm!("mov {}, [rip + cuwhy_local@gottpoff]", out(reg) offset, options(pure, nomem, nostack))
    };
    (offset + std::mem::offset_of!(Local, cells) as isize) as i32
}
