//! The calling thread's stack.

use super::module::own_span;
use crate::trace::sites::{MOST_FRAMES, Stack};
use windows_sys::Win32::System::Diagnostics::Debug::RtlCaptureStackBackTrace;

/// More than the shim has of its own.
const OWN_FRAMES: usize = 16;

pub fn capture() -> Stack {
    let mut frames = [std::ptr::null_mut(); MOST_FRAMES + OWN_FRAMES];
    // SAFETY: there is room for that many.
    let count = unsafe {
        RtlCaptureStackBackTrace(0, frames.len() as u32, frames.as_mut_ptr(), std::ptr::null_mut())
    };
    let (own, returns) = (own_span(), frames[..count.into()].iter().map(|frame| frame.addr()));
    let calls = returns
        .filter(|address| *address != 0 && !own.contains(address))
        .map(|address| address - 1);
    Stack { addresses: calls.take(MOST_FRAMES).collect(), is_in_handler: false }
}
