//! Hears of the program's NVTX ranges. NVTX loads the library that `NVTX_INJECTION64_PATH` names,
//! and lets it fill in a table of functions.

use crate::call::labels;
use crate::call::thread::{self, Thread};
use crate::cold;
use crate::cpu::clock;
use rustc_hash::FxBuildHasher;
use std::ffi::{CStr, c_char};
use std::hash::BuildHasher;

const CALLBACKS: u32 = 1;
const CORE: u32 = 1;
const WITH_DOMAINS: u32 = 5;
const ASCII_MESSAGE: u32 = 1;
const REGISTERED_MESSAGE: u32 = 3;
/// What pushing and popping return when no tool listens.
const NOT_TRACKED: i32 = -2;
/// A range's id holds its label above its start.
const START_BITS: u32 = 52;

#[repr(C)]
struct Callbacks {
    _bytes: usize,
    module: unsafe extern "C" fn(u32, *mut *const *mut usize, *mut u32) -> i32,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    _version_to_payload: [u64; 4],
    message_type: u32,
    message: usize,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    table: unsafe extern "C" fn(u32) -> *const Callbacks,
) -> i32 {
    let core: [*const (); 8] = [
        start_described as _,
        start_named as _,
        start_wide as _,
        end as _,
        push_described as _,
        push_named as _,
        push_wide as _,
        pop as _,
    ];
    let with_domains: [*const (); 4] =
        [start_in_domain as _, end_in_domain as _, push_in_domain as _, pop_in_domain as _];
    let groups = [
        (CORE, 4, &core[..]),
        (WITH_DOMAINS, 2, &with_domains),
        (WITH_DOMAINS, 10, &[register as _]),
        (WITH_DOMAINS, 12, &[create_domain as _]),
    ];
    // SAFETY: NVTX gives its own table, and for each module that many places for functions.
    unsafe {
        let Some(callbacks) = table(CALLBACKS).as_ref() else { return 0 };
        for (module, first, functions) in groups {
            let (mut places, mut count) = (std::ptr::null(), 0);
            if (callbacks.module)(module, &mut places, &mut count) != 0 {
                for (id, function) in (first..count as usize).zip(functions) {
                    places.add(id).read().write(function.expose_provenance());
                }
            }
        }
    }
    1
}

/// # Safety
/// The pointer must be null or a C string.
unsafe fn name<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// # Safety
/// The pointer must be null or valid, and so must its message.
unsafe fn label(thread: &mut Thread, attributes: *const Attributes) -> u32 {
    // SAFETY: as the caller promises.
    unsafe {
        match attributes.as_ref().map(|it| (it.message_type, it.message)) {
            Some((ASCII_MESSAGE, text)) => thread.phases.label(name(text as *const c_char)),
            Some((REGISTERED_MESSAGE, label)) => label as u32,
            _ => 0,
        }
    }
}

/// A process that has not called CUDA has no trace, and does not get one for this.
fn with_thread<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    thread::admit_if_free();
    thread::with_existing(work)
}

fn push(domain: usize, label: impl FnOnce(&mut Thread) -> u32) -> i32 {
    with_thread(|thread| {
        let label = label(thread);
        thread.push_phase(domain, label);
    });
    NOT_TRACKED
}

fn start(_domain: usize, label: impl FnOnce(&mut Thread) -> u32) -> u64 {
    let id = |thread: &mut Thread| {
        let since = clock::now().saturating_sub(thread.anchor_ticks);
        u64::from(label(thread)) << START_BITS | since & ((1 << START_BITS) - 1)
    };
    with_thread(id).unwrap_or(0)
}

extern "C" fn pop() -> i32 {
    pop_in_domain(0)
}

extern "C" fn pop_in_domain(domain: usize) -> i32 {
    thread::with_existing(|thread| thread.pop_phase(domain));
    NOT_TRACKED
}

extern "C" fn end(id: u64) {
    with_thread(|thread| {
        let now = clock::now();
        let ticks = (now - thread.anchor_ticks).wrapping_sub(id) & ((1 << START_BITS) - 1);
        thread.note_phase((id >> START_BITS) as u32, now.saturating_sub(ticks), ticks, 0);
    });
}

extern "C" fn end_in_domain(_: usize, id: u64) {
    end(id);
}

/// The functions that begin a range, for one way of beginning it.
macro_rules! beginnings {
    ($begin:ident -> $result:ty: $named:ident, $wide:ident, $described:ident, $in_domain:ident) => {
        unsafe extern "C" fn $named(text: *const c_char) -> $result {
            // SAFETY: NVTX takes a C string.
            $begin(0, |thread| thread.phases.label(unsafe { name(text) }))
        }

        extern "C" fn $wide() -> $result {
            $begin(0, |_| 0)
        }

        unsafe extern "C" fn $described(attributes: *const Attributes) -> $result {
            // SAFETY: as the caller promises.
            unsafe { $in_domain(0, attributes) }
        }

        unsafe extern "C" fn $in_domain(domain: usize, attributes: *const Attributes) -> $result {
            // SAFETY: NVTX takes valid attributes.
            $begin(domain, |thread| unsafe { label(thread, attributes) })
        }
    };
}
beginnings!(push -> i32: push_named, push_wide, push_described, push_in_domain);
beginnings!(start -> u64: start_named, start_wide, start_described, start_in_domain);

/// A digest of the name serves as the handle.
unsafe extern "C" fn create_domain(text: *const c_char) -> usize {
    // SAFETY: NVTX takes a C string.
    FxBuildHasher.hash_one(unsafe { name(text) }) as usize | 1
}

/// The label's number serves as the handle.
unsafe extern "C" fn register(_: usize, text: *const c_char) -> usize {
    // SAFETY: NVTX takes a C string.
    let name = unsafe { name(text) };
    cold::with(|shared| Some(shared.label(labels::phase_name(name)))).unwrap_or(0) as usize
}
