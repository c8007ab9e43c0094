//! The calling thread's stack, as modules and offsets.

use super::{elf, thread};
use cuwhy_format::definition::{self, text};
use std::ffi::c_void;
use std::ops::{ControlFlow, Range};

const MOST_FRAMES: usize = 48;

// Linked statically: loading the system's libgcc_s would hide a newer one that the program brings.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut c_void) -> i32,
        data: *mut c_void,
    ) -> i32;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

/// An address inside each call instruction outside the shim, innermost first.
pub fn capture() -> Vec<usize> {
    extern "C" fn visit(context: *mut c_void, frames: *mut c_void) -> i32 {
        // SAFETY: the unwinder passes its own context, and the vector below.
        let (address, frames) =
            unsafe { (_Unwind_GetIP(context), &mut *frames.cast::<Vec<usize>>()) };
        if address != 0 && !elf::own_span().contains(&address) {
            frames.push(address - 1);
        }
        (frames.len() == MOST_FRAMES).into()
    }
    let mut frames = Vec::<usize>::with_capacity(MOST_FRAMES);
    if !thread::is_on_signal_stack() {
        // SAFETY: the callback is given the type that it expects.
        unsafe { _Unwind_Backtrace(visit, (&raw mut frames).cast()) };
    }
    frames
}

pub struct Loaded {
    pub span: Range<usize>,
    pub base: usize,
    pub module: definition::Module,
}

pub fn module_at(address: usize) -> Option<Loaded> {
    let mut found = None;
    elf::each(|module| {
        if !module.span().contains(&address) {
            return ControlFlow::Continue(());
        }
        let path = text(module.path().as_os_str().as_encoded_bytes());
        let described = definition::Module { path, build_id: module.build_id().into() };
        found = Some(Loaded { span: module.span(), base: module.base(), module: described });
        ControlFlow::Break(())
    });
    found
}

/// Changes whenever an address may have come to mean something else.
pub fn unloads() -> u64 {
    elf::generation().unloads
}
