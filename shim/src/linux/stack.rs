//! The calling thread's stack.

use super::{module, thread};
use crate::trace::sites::{MOST_FRAMES, Stack};
use std::ffi::c_void;

// Linked statically: loading the system's libgcc_s would hide a newer one that the program brings.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> i32,
        data: *mut c_void,
    ) -> i32;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut i32) -> usize;
    #[cfg(target_arch = "x86_64")]
    fn _Unwind_Find_FDE(address: usize, bases: *mut [usize; 3]) -> *const u32;
}

/// Whether the code at this address is known to catch no exception and to clean nothing up.
#[cfg(target_arch = "x86_64")]
pub fn has_no_handler(address: usize) -> bool {
    // SAFETY: an entry's second word is its distance from the common entry. There a length, a zero
    // and a version come before the letters, of which P says that it has a personality routine.
    unsafe {
        let entry = _Unwind_Find_FDE(address, &mut [0; 3]);
        !entry.is_null() && {
            let common = entry.add(1).byte_sub(entry.add(1).read_unaligned() as usize);
            !std::ffi::CStr::from_ptr(common.byte_add(9).cast()).to_bytes().contains(&b'P')
        }
    }
}

pub fn capture() -> Stack {
    extern "C" fn visit(context: *mut c_void, stack: *mut c_void) -> i32 {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes its own context, and the stack below.
        let (address, stack) = unsafe {
            (_Unwind_GetIPInfo(context, &mut is_interrupted), &mut *stack.cast::<Stack>())
        };
        stack.is_in_handler |= is_interrupted != 0;
        if address != 0 && !module::own_span().contains(&address) {
            stack.addresses.push(address - 1);
        }
        (stack.addresses.len() == MOST_FRAMES).into()
    }
    let mut stack = Stack { addresses: Vec::with_capacity(MOST_FRAMES), is_in_handler: false };
    if !thread::is_on_signal_stack() {
        // SAFETY: the callback is given the type that it expects.
        unsafe { _Unwind_Backtrace(visit, (&raw mut stack).cast()) };
    }
    stack
}
