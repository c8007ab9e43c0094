//! The arguments of an intercepted call, and passing them on without knowing their types.

use crate::hooks::Hook;

const SMALLEST_PAGE: usize = 4096;

/// What the entry thunk leaves on the stack. The caller's stack arguments follow it.
#[repr(C)]
pub struct Frame {
    integers: [u64; 6],
    /// No CUDA function takes more than two floating-point arguments.
    _floats: [f64; 4],
    _frame_pointer: usize,
    pub caller: usize,
}

/// Calls `real` with the frame's registers and that many of its stack words. Written by hand
/// because a compiled copy would call `memcpy`, in which a sanitizer objects to the spare words.
#[unsafe(naked)]
unsafe extern "C-unwind" fn call_with(frame: &Frame, real: usize, words: usize) -> u64 {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "    push rbp",
        "    .cfi_adjust_cfa_offset 8",
        "    .cfi_offset rbp, -16",
        "    mov rbp, rsp",
        "    .cfi_def_cfa_register rbp",
        "    mov r10, rdi",
        "    mov r11, rsi",
        "    mov eax, edx",
        "    and eax, 1",
        "    shl eax, 3",
        "    sub rsp, rax",
        "    test edx, edx",
        "    jz 3f",
        "2:  push qword ptr [r10 + {stack} + rdx * 8 - 8]",
        "    dec edx",
        "    jnz 2b",
        "3:  mov rdi, [r10]",
        "    mov rsi, [r10 + 8]",
        "    mov rdx, [r10 + 16]",
        "    mov rcx, [r10 + 24]",
        "    mov r8, [r10 + 32]",
        "    mov r9, [r10 + 40]",
        "    movq xmm0, [r10 + 48]",
        "    movq xmm1, [r10 + 56]",
        "    movq xmm2, [r10 + 64]",
        "    movq xmm3, [r10 + 72]",
        "    call r11",
        "    leave",
        "    .cfi_def_cfa rsp, 8",
        "    ret",
        ".cfi_endproc",
        stack = const size_of::<Frame>(),
    )
}

impl Frame {
    /// Lower for a call that is nested deeper.
    #[inline]
    pub fn depth(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    #[inline]
    fn stack(&self) -> *const u64 {
        std::ptr::with_exposed_provenance(self.depth() + size_of::<Self>())
    }

    /// One of the first six integer or pointer arguments. Junk if there is no such argument.
    #[inline]
    pub fn register(&self, position: usize) -> u64 {
        self.integers[position]
    }

    /// # Safety
    /// The function must have an argument there, with only integers and pointers before it.
    #[inline]
    pub unsafe fn argument(&self, position: u8) -> u64 {
        let position = usize::from(position);
        match self.integers.get(position) {
            Some(value) => *value,
            // SAFETY: the caller pushed it.
            None => unsafe { self.stack().add(position - self.integers.len()).read() },
        }
    }

    /// Calls the real function. Spare stack words go along too, but never from a page that its
    /// known arguments do not reach: that may be the end of a coroutine's stack.
    ///
    /// # Safety
    /// The frame must be that of a call to this hook.
    #[inline(always)]
    pub unsafe fn forward(&self, hook: &Hook) -> u64 {
        let in_page =
            (SMALLEST_PAGE - 1 - (self.stack().addr() - 1) % SMALLEST_PAGE) / size_of::<u64>();
        let known = usize::from(hook.stack_words);
        // SAFETY: the words read are arguments, or share a page with the return address.
        unsafe {
            call_with(self, hook.real, in_page.clamp(known, known + usize::from(hook.spare_words)))
        }
    }
}
