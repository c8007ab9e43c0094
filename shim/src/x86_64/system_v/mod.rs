//! The System V calling convention and ELF, on x86-64.

mod code;
mod counter;
mod express;
pub mod thunks;
pub mod tls;
pub mod trampoline;

use crate::hooks::EXPRESS_HOOKS;
pub use counter::CounterLine;
use object::elf;

pub const HAS_EXPRESS: bool = true;
pub const SAVED_REGISTERS: usize = 6;
pub const HOME_WORDS: usize = 0;
pub const OLDEST_GLIBC: &std::ffi::CStr = c"GLIBC_2.2.5";
pub const POINTER_RELOCATIONS: [elf::RelocationType; 3] =
    [elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT];

pub fn stand_in(index: usize) -> usize {
    if index < EXPRESS_HOOKS { express::address(index) } else { thunks::address(index) }
}

/// The processor keeps its fetches coherent itself.
pub fn publish_code(_: std::ops::Range<usize>) {}

/// Exports `$name` as a jump to the address that `$before` returns. `$before` is given the first
/// two arguments, and the target gets them too, with the stack exactly as the caller left it.
macro_rules! forward_after {
    ($name:ident, $before:ident) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "sub rsp, 24",
                ".cfi_adjust_cfa_offset 24",
                "mov [rsp], rdi",
                "mov [rsp + 8], rsi",
                "call {before}",
                "mov rdi, [rsp]",
                "mov rsi, [rsp + 8]",
                "add rsp, 24",
                ".cfi_adjust_cfa_offset -24",
                "jmp rax",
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
                concat!("mov {}, [rip + ", $name, "@GOTPCREL]"),
                out(reg) address,
                options(pure, readonly, nostack),
            );
        }
        address != 0
    }};
}
pub(crate) use is_linked;
