//! Everything that is particular to 64-bit Arm.

pub mod clock;
pub mod thunks;
pub mod tls;
pub mod trampoline;

pub use crate::hooks::NoCounter as CounterLine;
use object::elf;
use std::arch::asm;
use std::ops::Range;
pub use thunks::address as stand_in;

pub const HAS_EXPRESS: bool = false;
pub const SAVED_REGISTERS: usize = 8;
pub const HOME_WORDS: usize = 0;
pub const OLDEST_GLIBC: &std::ffi::CStr = c"GLIBC_2.17";
pub const POINTER_RELOCATIONS: [elf::RelocationType; 3] =
    [elf::R_AARCH64_ABS64, elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT];

/// The processor has only numbers for itself.
pub fn name() -> Option<String> {
    let id = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    let id = u64::from_str_radix(id.ok()?.trim().strip_prefix("0x")?, 16).ok()?;
    Some(format!("Arm, implementer {:#x}, part {:#x}", id >> 24 & 0xff, id >> 4 & 0xfff))
}

/// Makes code that has just been written visible to every core's fetches.
pub fn publish_code(range: Range<usize>) {
    // Linked statically, so that the shim needs no library but the C one.
    #[link(name = "gcc", kind = "static", modifiers = "-bundle")]
    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    // SAFETY: the callers have just written to that range.
    unsafe { __clear_cache(range.start, range.end) };
}

/// Exports `$name` as a jump to the address that `$before` returns. `$before` is given the first
/// two arguments, and the target gets them too, with the stack and the link register as they were.
macro_rules! forward_after {
    ($name:ident, $before:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "bti c",
                "stp x29, x30, [sp, #-32]!",
                ".cfi_def_cfa_offset 32",
                ".cfi_offset x29, -32",
                ".cfi_offset x30, -24",
                "stp x0, x1, [sp, #16]",
                "bl {before}",
                "mov x16, x0",
                "ldp x0, x1, [sp, #16]",
                "ldp x29, x30, [sp], #32",
                ".cfi_def_cfa_offset 0",
                ".cfi_restore x29",
                ".cfi_restore x30",
                "br x16",
                ".cfi_endproc",
                before = sym $before,
            )
        }
    };
}
pub(crate) use forward_after;

/// Whether a function that the shim imports exists. The build makes every import weak.
macro_rules! is_linked {
    ($name:literal) => {{
        let address: usize;
        // SAFETY: it reads the shim's own table of imports.
        unsafe {
            std::arch::asm!(
                concat!("adrp {0}, :got:", $name),
                concat!("ldr {0}, [{0}, :got_lo12:", $name, "]"),
                out(reg) address,
                options(pure, readonly, nostack),
            );
        }
        address != 0
    }};
}
pub(crate) use is_linked;

/// Starts to fetch a line that is about to be written. Any address will do.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: it is only a hint.
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}
