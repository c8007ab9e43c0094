//! Everything that is particular to x86-64 and its System V calling convention.

pub mod clock;
pub mod counter;
pub mod express;
pub mod frame;
pub mod thunks;
pub mod tls;
pub mod trampoline;

use std::arch::x86_64::__cpuid;

/// The processor's own name for itself.
pub fn name() -> Option<String> {
    let words = (0x8000_0002..=0x8000_0004).map(__cpuid).flat_map(|r| [r.eax, r.ebx, r.ecx, r.edx]);
    let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).take_while(|byte| *byte != 0).collect();
    Some(String::from_utf8(bytes).ok()?.trim().into())
}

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

/// Starts to fetch a line that is about to be written. Any address will do.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: it is only a hint.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
    };
}
