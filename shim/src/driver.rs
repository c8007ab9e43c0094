//! The shim's own calls into the driver. They bypass the hooks, and any of them may be missing.

use cuwhy_format::api::{NEWEST_VERSION, status::SUCCESS};
use cuwhy_format::definition::{Device, text};
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

pub type LogCallback = unsafe extern "C" fn(*mut c_void, u32, *const u8, usize);

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub mod raw {
            use super::*;
            #[allow(non_camel_case_types, clippy::enum_variant_names)]
            enum Index { $($name),* }
            pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];
            $(
                /// `None` if the driver lacks the function, and otherwise its status.
                ///
                /// # Safety
                /// The driver must be loaded, and the arguments must be as it documents them.
                pub unsafe fn $name($($argument: $type),*) -> Option<u32> {
                    type Function = Option<unsafe extern "C" fn($($type),*) -> u32>;
                    let address = ADDRESSES[Index::$name as usize].load(Ordering::Relaxed);
                    // SAFETY: the address is null or the driver's export of this name.
                    unsafe { Some(std::mem::transmute::<usize, Function>(address)?($($argument),*)) }
                }
            )*
        }
    };
}

functions! {
    cuCtxGetCurrent(context: *mut u64);
    cuCtxGetDevice(device: *mut u32);
    cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: u32);
    cuDeviceGetName(name: *mut u8, room: u32, device: u32);
    cuDeviceGetUuid(uuid: *mut [u8; 16], device: u32);
    cuDriverGetVersion(version: *mut u32);
    cuFuncGetName(name: *mut *const c_char, function: u64);
    cuGetProcAddress(name: *const c_char, address: *mut usize, version: u32, flags: u64);
    cuKernelGetName(name: *mut *const c_char, kernel: u64);
    cuLogsRegisterCallback(callback: LogCallback, data: usize, handle: *mut usize);
    cuStreamIsCapturing(stream: u64, state: *mut u32);
}

static ADDRESSES: [AtomicUsize; raw::NAMES.len()] = [const { AtomicUsize::new(0) }; _];

const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const COMPUTE_CAPABILITY_MINOR: u32 = 76;
pub const LEGACY_STREAM: u64 = 1;
pub const PER_THREAD_STREAM: u64 = 2;

/// Called with each of the driver's exports.
pub fn offer(name: &[u8], address: usize) {
    if let Some(index) = raw::NAMES.iter().position(|wanted| wanted.as_bytes() == name) {
        ADDRESSES[index].store(address, Ordering::Relaxed);
    }
}

pub fn forget() {
    ADDRESSES.iter().for_each(|address| address.store(0, Ordering::Relaxed));
}

pub fn has(name: &str) -> bool {
    let index = raw::NAMES.iter().position(|wanted| *wanted == name);
    index.is_some_and(|index| ADDRESSES[index].load(Ordering::Relaxed) != 0)
}

/// The value that a successful call wrote through its first argument.
pub fn ask<T: Default>(call: impl FnOnce(*mut T) -> Option<u32>) -> Option<T> {
    let mut value = T::default();
    (call(&raw mut value)? == SUCCESS).then_some(value)
}

// The functions below are called from a driver hook only, so the driver is loaded.

pub fn version() -> Option<u32> {
    // SAFETY: the pointer is valid.
    ask(|version| unsafe { raw::cuDriverGetVersion(version) })
}

pub fn current_context() -> Option<u64> {
    // SAFETY: the pointer is valid.
    ask(|context| unsafe { raw::cuCtxGetCurrent(context) }).filter(|context| *context != 0)
}

pub fn current_device() -> Option<u32> {
    // SAFETY: the pointer is valid.
    ask(|device| unsafe { raw::cuCtxGetDevice(device) })
}

/// Asks now, and returns the part that allocates for a cold section to run.
pub fn describe_device(ordinal: u32) -> impl FnOnce() -> Device {
    let mut name = [0; 256];
    // SAFETY: each pointer is valid for what the function writes.
    let (named, uuid, major, minor) = unsafe {
        (
            raw::cuDeviceGetName(name.as_mut_ptr(), name.len() as u32, ordinal) == Some(SUCCESS),
            ask(|uuid| raw::cuDeviceGetUuid(uuid, ordinal)),
            ask(|value| raw::cuDeviceGetAttribute(value, COMPUTE_CAPABILITY_MAJOR, ordinal)),
            ask(|value| raw::cuDeviceGetAttribute(value, COMPUTE_CAPABILITY_MINOR, ordinal)),
        )
    };
    move || {
        let name = CStr::from_bytes_until_nul(&name).ok().filter(|_| named);
        let name = name.map(|name| text(name.to_bytes()));
        Device { ordinal, name, uuid, compute_capability: major.zip(minor) }
    }
}

/// The name of a `CUkernel`, or else of a `CUfunction`.
///
/// # Safety
/// The driver must have given out or accepted the handle. The name lives as long as its module.
pub unsafe fn kernel_name<'a>(handle: u64, is_kernel: bool) -> Option<&'a [u8]> {
    let getter = if is_kernel { raw::cuKernelGetName } else { raw::cuFuncGetName };
    // SAFETY: the caller vouches for the handle, and the driver returns a C string.
    unsafe {
        let name = ask(|name| getter(name, handle)).filter(|name| !name.is_null())?;
        Some(CStr::from_ptr(name).to_bytes())
    }
}

/// The stream must be one that the driver has just accepted.
pub fn is_capturing(stream: u64) -> bool {
    // The legacy stream cannot capture, and asking about it fails while another stream does.
    stream != LEGACY_STREAM
        // SAFETY: the pointer is valid, and so is the stream.
        && ask(|state| unsafe { raw::cuStreamIsCapturing(stream, state) }).is_some_and(|s| s != 0)
}

/// The function that a request for the table's newest version would get.
pub fn newest_known_address(name: &CStr, flags: u64) -> Option<usize> {
    // SAFETY: both pointers are valid.
    ask(|address| unsafe { raw::cuGetProcAddress(name.as_ptr(), address, NEWEST_VERSION, flags) })
}

pub fn listen_to_log(callback: LogCallback) {
    // SAFETY: the callback lives as long as the process, and the pointer is valid.
    ask(|handle| unsafe { raw::cuLogsRegisterCallback(callback, 0, handle) });
}
