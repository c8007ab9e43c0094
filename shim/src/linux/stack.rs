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
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: *mut i32) -> usize;
}

pub struct Stack {
    /// An address inside each call instruction outside the shim, innermost first.
    pub addresses: Vec<usize>,
    /// Whether a signal interrupted one of the frames.
    pub is_in_handler: bool,
}

pub fn capture() -> Stack {
    extern "C" fn visit(context: *mut c_void, stack: *mut c_void) -> i32 {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes its own context, and the stack below.
        let (address, stack) = unsafe {
            (_Unwind_GetIPInfo(context, &mut is_interrupted), &mut *stack.cast::<Stack>())
        };
        stack.is_in_handler |= is_interrupted != 0;
        if address != 0 && !elf::own_span().contains(&address) {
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
