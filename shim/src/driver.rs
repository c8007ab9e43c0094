//! The shim's own calls into the driver. They bypass the hooks, and any of them may be missing.

use crate::call::graphs::KernelNode;
use cuwhy_format::api::{NEWEST_VERSION, status::SUCCESS};
use cuwhy_format::definition::{Build, Device, Limits, text};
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
    cuCtxPopCurrent_v2(context: *mut u64);
    cuCtxPushCurrent_v2(context: u64);
    cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: u32);
    cuDeviceGetName(name: *mut u8, room: u32, device: u32);
    cuDeviceGetUuid(uuid: *mut [u8; 16], device: u32);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: u32);
    cuDriverGetVersion(version: *mut u32);
    cuEventCreate(event: *mut u64, flags: u32);
    cuEventDestroy_v2(event: u64);
    cuEventElapsedTime(milliseconds: *mut f32, start: u64, end: u64);
    cuEventQuery(event: u64);
    cuEventRecord(event: u64, stream: u64);
    cuFuncGetAttribute(value: *mut u32, attribute: u32, function: u64);
    cuFuncGetName(name: *mut *const c_char, function: u64);
    cuGetProcAddress(name: *const c_char, address: *mut usize, version: u32, flags: u64);
    cuGraphChildGraphNodeGetGraph(node: u64, graph: *mut u64);
    cuGraphGetNodes(graph: u64, nodes: *mut u64, count: *mut usize);
    cuGraphKernelNodeGetParams(node: u64, parameters: *mut KernelNode);
    cuGraphKernelNodeGetParams_v2(node: u64, parameters: *mut KernelNode);
    cuGraphNodeGetType(node: u64, kind: *mut u32);
    cuKernelGetAttribute(value: *mut u32, attribute: u32, kernel: u64, device: u32);
    cuKernelGetName(name: *mut *const c_char, kernel: u64);
    cuLogsRegisterCallback(callback: LogCallback, data: usize, handle: *mut usize);
    cuPointerGetAttributes(count: u32, attributes: *const u32, values: *const *mut u32, pointer: u64);
    cuStreamGetCtx(stream: u64, context: *mut u64);
    cuStreamIsCapturing(stream: u64, state: *mut u32);
    cuStreamQuery(stream: u64);
    cuThreadExchangeStreamCaptureMode(mode: *mut u32);
}

static ADDRESSES: [AtomicUsize; raw::NAMES.len()] = [const { AtomicUsize::new(0) }; _];

const COMPUTE_CAPABILITY_MAJOR: u32 = 75;
const COMPUTE_CAPABILITY_MINOR: u32 = 76;
/// In the order of [`Limits`], but for the last.
const LIMITS: [u32; 5] = [16, 39, 106, 82, 81];
const RESERVED_SHARED_BYTES: u32 = 111;
const TCC_DRIVER: u32 = 35;
const WIN32_HANDLES_SUPPORTED: u32 = 104;
/// A function's registers, static shared memory, local memory and binary version.
const BUILD_ATTRIBUTES: [u32; 4] = [4, 1, 3, 6];
const POINTER_MEMORY_TYPE: u32 = 2;
const RELAXED_CAPTURE: u32 = 2;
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
    if let Some(live) = crate::live::get() {
        live.gpu.is_sampling.set(0);
        live.gpu.destroy_events();
    }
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

/// The context and the device of a stream, unless it is the `current` context's. The program must be
/// giving the driver the same stream. `cuStreamGetDevice` would be shorter, but breaks a capture.
pub fn other_owner(stream: u64, current: u64) -> Option<(u64, u32)> {
    (stream > PER_THREAD_STREAM).then_some(())?;
    // SAFETY: the pointers are valid, and the thread gets its own context back.
    unsafe {
        let owner = ask(|owner| raw::cuStreamGetCtx(stream, owner)).filter(|it| *it != current)?;
        (raw::cuCtxPushCurrent_v2(owner)? == SUCCESS).then_some(())?;
        let device = current_device();
        ask(|popped| raw::cuCtxPopCurrent_v2(popped));
        Some((owner, device?))
    }
}

fn attribute(attribute: u32, device: u32) -> Option<u32> {
    // SAFETY: the pointer is valid.
    ask(|value| unsafe { raw::cuDeviceGetAttribute(value, attribute, device) })
}

fn limits(device: u32) -> Option<Limits> {
    let [multiprocessors, threads, blocks, registers, shared_bytes] =
        LIMITS.map(|which| attribute(which, device).filter(|value| *value > 0));
    Some(Limits {
        multiprocessors: multiprocessors?,
        threads: threads?,
        blocks: blocks?,
        registers: registers?,
        shared_bytes: shared_bytes?,
        reserved_shared_bytes: attribute(RESERVED_SHARED_BYTES, device).unwrap_or(0),
    })
}

/// Asks now, and returns the part that allocates for a cold section to run.
pub fn describe_device(ordinal: u32) -> impl FnOnce() -> Device {
    let mut name = [0; 256];
    // SAFETY: each pointer is valid for what the function writes.
    let (named, uuid) = unsafe {
        (
            raw::cuDeviceGetName(name.as_mut_ptr(), name.len() as u32, ordinal) == Some(SUCCESS),
            // Only the later version tells a MIG instance from its GPU.
            ask(|uuid| {
                raw::cuDeviceGetUuid_v2(uuid, ordinal)
                    .or_else(|| raw::cuDeviceGetUuid(uuid, ordinal))
            }),
        )
    };
    let [major, minor, is_tcc, is_windows] =
        [COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR, TCC_DRIVER, WIN32_HANDLES_SUPPORTED]
            .map(|which| attribute(which, ordinal));
    let is_on_windows = is_windows == Some(1) || crate::os::process::has_windows_gpu();
    let is_wddm = is_on_windows && is_tcc != Some(1);
    let limits = limits(ordinal);
    move || {
        let name = CStr::from_bytes_until_nul(&name).ok().filter(|_| named);
        let name = name.map(|name| text(name.to_bytes()));
        Device { ordinal, name, uuid, compute_capability: major.zip(minor), limits, is_wddm }
    }
}

/// What the driver knows of a `CUkernel`, or else of a `CUfunction`, that it has accepted.
pub fn build(handle: u64, is_kernel: bool) -> Build {
    let device = is_kernel.then(current_device).flatten();
    let get = |which| {
        // SAFETY: the pointer is valid, and so is the handle.
        ask(|value| unsafe {
            match is_kernel {
                true => raw::cuKernelGetAttribute(value, which, handle, device?),
                false => raw::cuFuncGetAttribute(value, which, handle),
            }
        })
    };
    let [registers, shared_bytes, local_bytes, architecture] = BUILD_ATTRIBUTES.map(get);
    Build { registers, shared_bytes, local_bytes, architecture, ..Build::default() }
}

/// A `CUmemorytype`, or 0 for host memory that the driver has not pinned.
pub fn memory_type(pointer: u64) -> Option<u32> {
    // SAFETY: there is one attribute and one place for it, and any address may be asked about.
    ask(|kind| unsafe { raw::cuPointerGetAttributes(1, &POINTER_MEMORY_TYPE, &kind, pointer) })
}

/// Runs queries that would otherwise break a capture which another thread has begun in global mode.
pub fn relaxed<R>(queries: impl FnOnce() -> R) -> R {
    let mut mode = RELAXED_CAPTURE;
    // SAFETY: the pointer is valid.
    let mut exchange = || unsafe { raw::cuThreadExchangeStreamCaptureMode(&mut mode) };
    let is_changed = exchange() == Some(SUCCESS);
    let result = queries();
    is_changed.then(exchange);
    result
}

/// The program must be giving the driver the same stream.
pub fn is_stream_idle(stream: u64) -> bool {
    // SAFETY: it only asks.
    unsafe { raw::cuStreamQuery(stream) == Some(SUCCESS) }
}

pub fn new_event() -> Option<u64> {
    // SAFETY: the pointer is valid.
    ask(|event| unsafe { raw::cuEventCreate(event, 0) })
}

// The events below are the shim's own, and their contexts are alive.

/// Does nothing with 0.
pub fn destroy_event(event: u64) {
    // SAFETY: nothing uses it again.
    (event != 0).then(|| unsafe { raw::cuEventDestroy_v2(event) });
}

pub fn event_status(event: u64) -> Option<u32> {
    // SAFETY: it only asks.
    unsafe { raw::cuEventQuery(event) }
}

pub fn elapsed_ns(start: u64, end: u64) -> Option<f64> {
    // SAFETY: the pointer is valid.
    ask(|ms| unsafe { raw::cuEventElapsedTime(ms, start, end) }).map(|ms| f64::from(ms) * 1e6)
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

/// The program must be giving the driver the same stream.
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
