//! A few words in the library's own thread-local block: no call to reach them, and no destructor.

use crate::call::thread::Local;
use std::arch::{asm, global_asm};

global_asm!(
    ".section .tls$, \"dw\"",
    ".balign 8",
    ".globl cuwhy_local",
    "cuwhy_local:",
    ".zero {size}",
    ".text",
    size = const size_of::<Local>(),
);

/// `Local` is not `Sync`, so the reference cannot leave the thread that it lives as long as.
#[inline(always)]
pub fn local() -> &'static Local {
    let local: *const Local;
    // SAFETY: this is how compilers reach a thread-local variable, and zeros are a valid `Local`.
    unsafe {
        asm!(
            "mov {index:e}, [rip + _tls_index]",
            "mov {local}, gs:[0x58]",
            "mov {local}, [{local} + {index} * 8]",
            // GNU ld relocates a section-relative offset, so it is worked out here.
            "lea {index}, [rip + cuwhy_local]",
            "sub {index}, [rip + _tls_used]",
            "add {local}, {index}",
            index = out(reg) _,
            local = out(reg) local,
            options(pure, nomem, nostack),
        );
        &*local
    }
}
