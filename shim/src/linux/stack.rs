//! The calling thread's stack.
//!
//! The unwinder searches a module's tables for each frame, which takes 75 µs in a framework with
//! cold caches. So a stack that has been unwound once is known again by its return addresses.

use super::{memory, module, thread};
use crate::trace::sites::{MOST_FRAMES, Stack};
use rustc_hash::FxHashMap;
use std::ffi::c_void;

const MOST_KNOWN: usize = 256;
const SMALLEST_PAGE: usize = 4096;

// Linked statically: loading the system's libgcc_s would hide a newer one that the program brings.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> i32,
        data: *mut c_void,
    ) -> i32;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut i32) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// A return address, and where a call on x86-64 leaves it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Return {
    address: usize,
    place: usize,
}

/// Each return address says which function's frame is next, and so where the next one is.
fn are_in_place(returns: &[Return]) -> bool {
    let mut page = 0;
    returns.iter().all(|&Return { address, place }| {
        let is_readable = std::mem::replace(&mut page, place / SMALLEST_PAGE) == page
            || memory::is_readable(place);
        // SAFETY: as checked, and the word is aligned, so it is on one page.
        is_readable && unsafe { (place as *const usize).read_volatile() } == address
    })
}

#[derive(Default)]
pub struct Unwinder {
    /// By their innermost frame. None of them is in a signal handler.
    known: FxHashMap<Return, Vec<Vec<Return>>>,
    count: usize,
}

struct Walk<'a> {
    unwinder: &'a Unwinder,
    returns: Vec<Return>,
    is_in_handler: bool,
    is_known: bool,
}

extern "C" fn visit(context: *mut c_void, walk: *mut c_void) -> i32 {
    let mut is_interrupted = 0;
    // SAFETY: the unwinder passes its own context, and the walk that `capture` gave it.
    let (address, frame, walk) = unsafe {
        let address = _Unwind_GetIPInfo(context, &mut is_interrupted);
        (address, _Unwind_GetCFA(context), &mut *walk.cast::<Walk>())
    };
    walk.is_in_handler |= is_interrupted != 0;
    if address != 0 && !module::own_span().contains(&address) {
        let place = frame.wrapping_sub(size_of::<usize>()) & !(align_of::<usize>() - 1);
        walk.returns.push(Return { address, place });
    }
    if let [innermost] = walk.returns[..]
        && let Some(stacks) = walk.unwinder.known.get(&innermost)
        && let Some(known) = stacks.iter().find(|known| are_in_place(known))
    {
        walk.returns.clone_from(known);
        walk.is_known = true;
    }
    (walk.is_known || walk.returns.len() == MOST_FRAMES).into()
}

impl Unwinder {
    pub fn capture(&mut self) -> Stack {
        let returns = Vec::with_capacity(MOST_FRAMES);
        let mut walk = Walk { unwinder: self, returns, is_in_handler: false, is_known: false };
        if !thread::is_on_signal_stack() {
            // SAFETY: the callback is given the type that it expects.
            unsafe { _Unwind_Backtrace(visit, (&raw mut walk).cast()) };
        }
        let Walk { returns, is_in_handler, is_known, .. } = walk;
        let addresses = returns.iter().map(|it| it.address - 1).collect();
        if !is_known && !is_in_handler && returns.len() > 1 && are_in_place(&returns) {
            if self.count == MOST_KNOWN {
                *self = Self::default();
            }
            self.count += 1;
            self.known.entry(returns[0]).or_default().push(returns);
        }
        Stack { addresses, is_in_handler }
    }
}
