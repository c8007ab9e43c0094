//! What the entry code keeps on the stack during an intercepted call.

use super::Entry;
use crate::cpu::{HOME_WORDS, SAVED_REGISTERS};
use crate::hooks::Hook;
use crate::os::memory::is_readable;
use cuwhy_format::api::MOST_STACK_WORDS;
use std::mem::MaybeUninit;

const SMALLEST_PAGE: usize = 4096;

/// The caller's stack arguments follow it. On Windows the registers' home comes before those, and
/// the registers are saved there.
#[repr(C)]
pub struct Frame {
    /// No CUDA function takes more than two floating-point arguments.
    _floats: [MaybeUninit<f64>; 4],
    /// Written on the way in, and read on the way out.
    pub entry: MaybeUninit<Entry>,
    pub hook: &'static Hook,
    integers: [u64; SAVED_REGISTERS],
    _frame_pointer: usize,
    pub caller: usize,
}

impl Frame {
    /// Where the hook is kept, which later use of the stack overwrites. Lower for a call that is nested deeper.
    #[inline]
    pub fn depth(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance() + std::mem::offset_of!(Self, hook)
    }

    #[inline]
    fn stack(&self) -> *const u64 {
        std::ptr::with_exposed_provenance(
            std::ptr::from_ref(self).expose_provenance() + size_of::<Self>(),
        )
    }

    /// One of the first six integer or pointer arguments. Junk if there is no such argument.
    #[inline]
    pub fn register(&self, position: usize) -> u64 {
        // SAFETY: it is a saved register, or on Windows a word of the caller's own frame.
        unsafe { self.argument(position.min(5) as u8) }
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

    /// How many stack words to pass on. Spare ones go along too, but not from a page that may be
    /// past the end of a coroutine's stack. For an unknown function it is worth finding out.
    #[inline]
    pub fn words_to_forward(&self) -> usize {
        let (first, spare) =
            (self.stack().wrapping_add(HOME_WORDS).addr(), usize::from(self.hook.spare_words));
        let (next_page, known) =
            (first.next_multiple_of(SMALLEST_PAGE), usize::from(self.hook.stack_words));
        let in_page = (next_page - first) / size_of::<u64>();
        if spare == MOST_STACK_WORDS && in_page < known + spare && is_readable(next_page) {
            return known + spare;
        }
        in_page.clamp(known, known + spare)
    }
}
