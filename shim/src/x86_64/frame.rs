//! The arguments of an intercepted call, and passing them on without knowing their types.

use crate::hooks::Hook;
use cuwhy_format::api::MOST_STACK_WORDS;
use std::mem::transmute;

const SMALLEST_PAGE: usize = 4096;

/// What the entry thunk leaves on the stack. The caller's stack arguments follow it.
#[repr(C)]
pub struct Frame {
    integers: [u64; 6],
    /// No CUDA function takes more than two floating-point arguments.
    floats: [f64; 4],
    frame_pointer: usize,
    pub caller: usize,
}

#[rustfmt::skip]
type Widest = unsafe extern "C-unwind" fn(
    u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, [u64; MOST_STACK_WORDS],
) -> u64;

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

    /// Calls the real function. Spare stack words go along too, in case it has gained arguments
    /// since the table was made, but never from a page that its known arguments do not reach.
    ///
    /// # Safety
    /// The frame must be that of a call to this hook.
    #[inline(always)]
    pub unsafe fn forward(&self, hook: &Hook) -> u64 {
        let stack = self.stack();
        let in_page = (SMALLEST_PAGE - 1 - (stack.addr() - 1) % SMALLEST_PAGE) / size_of::<u64>();
        let [a, b, c, d, e, f] = self.integers;
        let [w, x, y, z] = self.floats;
        // SAFETY: the words read are arguments, or share a page with the return address. An array
        // this large is passed by value on the stack, exactly where separate arguments would be.
        unsafe {
            let words = if in_page >= MOST_STACK_WORDS {
                stack.cast::<[u64; MOST_STACK_WORDS]>().read()
            } else {
                let mut words = [0; MOST_STACK_WORDS];
                stack.copy_to(words.as_mut_ptr(), in_page.max(hook.stack_words.into()));
                words
            };
            transmute::<usize, Widest>(hook.real)(a, b, c, d, e, f, w, x, y, z, words)
        }
    }
}
