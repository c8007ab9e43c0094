//! `--gpu exact`: every kernel's and copy's time, from CUPTI's activity records.

use crate::live::Live;
use crate::trace::Trace;
use crate::{cold, hooks, live, os};
use cuwhy_format::api::Direction;
use cuwhy_format::definition::{Launch, Shape, Target};
use cuwhy_format::event::{LARGE_BYTES, Route};
use cuwhy_format::timing::Timed;
use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

const COPY: u32 = 1;
const CONCURRENT_KERNEL: u32 = 10;
const PAGEABLE: u8 = 1;
const FORCED: u32 = 1;
/// CUPTI hands over only full buffers, and a program that is killed loses the last one.
const BUFFER_BYTES: usize = 64 << 10;

const KINDS: [u32; 2] = [CONCURRENT_KERNEL, COPY];

static NEXT_RECORD: AtomicUsize = AtomicUsize::new(0);
static DISABLE: AtomicUsize = AtomicUsize::new(0);
/// Whether the program has asked for the records itself.
static IS_CLAIMED: AtomicBool = AtomicBool::new(false);

/// The fields that `CUpti_ActivityKernel5` and every later version have in the same places.
#[repr(C)]
struct Kernel {
    _kind_to_caches: [u32; 4],
    start: u64,
    end: u64,
    _completed_to_stream: [u32; 5],
    grid: [u32; 3],
    block: [u32; 3],
    _static_shared_bytes: u32,
    dynamic_shared_bytes: u32,
    _local_to_grid_id: [u32; 5],
    name: *const c_char,
    _reserved_to_config: [u64; 4],
    graph_node: u64,
}

/// The start of every version of `CUpti_ActivityMemcpy`.
#[repr(C)]
struct Copy {
    _kind: u32,
    way: u8,
    memories: [u8; 2],
    bytes: u64,
    start: u64,
    end: u64,
    _device_to_reserved: [u64; 4],
    graph_node: u64,
}

pub fn start() -> Result<(), &'static str> {
    const MISSING: &str = "times are sampled, because libcupti was not found";
    const TAKEN: &str = "times are sampled, because another profiler has CUPTI, or it is too old";
    extern "C" fn ignore() {}
    let library = os::cupti::open().ok_or(MISSING)?;
    let mut subscriber = 0usize;
    // SAFETY: these are CUPTI's functions. Each takes integers and pointers, and ignores the spare.
    let call = |name, arguments: [usize; 3]| unsafe {
        type Function = unsafe extern "C" fn(usize, usize, usize) -> u32;
        let address = library.symbol(name).ok_or(MISSING)?;
        let function = transmute::<usize, Function>(hooks::behind(address).unwrap_or(address));
        (function(arguments[0], arguments[1], arguments[2]) == 0).then_some(()).ok_or(TAKEN)
    };
    let address = |function: *const ()| function.expose_provenance();
    // Activity records go to whoever asked last, so the subscription shows whether it is free.
    if IS_CLAIMED.load(Relaxed) || os::process::has_variable(c"CUDA_INJECTION64_PATH") {
        return Err(TAKEN);
    }
    call(c"cuptiSubscribe", [(&raw mut subscriber).expose_provenance(), address(ignore as _), 0])?;
    call(c"cuptiUnsubscribe", [subscriber, 0, 0])?;
    NEXT_RECORD.store(library.symbol(c"cuptiActivityGetNextRecord").ok_or(MISSING)?, Relaxed);
    DISABLE.store(library.symbol(c"cuptiActivityDisable").ok_or(MISSING)?, Relaxed);
    call(c"cuptiActivityRegisterCallbacks", [address(lend as _), address(take as _), 0])?;
    for kind in KINDS {
        call(c"cuptiActivityEnable", [kind as usize, 0, 0])?;
    }
    let flush = library.symbol(c"cuptiActivityFlushAll").ok_or(MISSING)?;
    live::get().inspect(|live| live.gpu.cupti_flush.set(flush as u64));
    Ok(())
}

/// Does nothing with an address of 0.
///
/// # Safety
/// Any other must be a function of CUPTI's that takes one integer. CUPTI is never unloaded.
unsafe fn call_with(function: usize, argument: u32) {
    type Function = Option<unsafe extern "C" fn(u32) -> u32>;
    // SAFETY: as the caller promises.
    unsafe { transmute::<usize, Function>(function).map(|function| function(argument)) };
}

pub fn flush(live: &Live) {
    // SAFETY: it is 0 or `cuptiActivityFlushAll`.
    unsafe { call_with(live.gpu.cupti_flush.get() as usize, FORCED) };
}

/// Takes back the shim's buffers, and leaves CUPTI to the program.
pub fn stand_down() {
    IS_CLAIMED.store(true, Relaxed);
    if let Some(live) = live::get().filter(|live| live.gpu.cupti_flush.get() != 0) {
        // SAFETY: it is `cuptiActivityDisable`.
        KINDS.into_iter().for_each(|kind| unsafe { call_with(DISABLE.load(Relaxed), kind) });
        flush(live);
        live.gpu.cupti_flush.set(0);
        super::note("times are sampled, because the program's own profiler took CUPTI over");
    }
}

unsafe extern "C" fn lend(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    // SAFETY: CUPTI passes valid pointers, and takes a null buffer as a refusal.
    unsafe {
        buffer.write(libc::malloc(BUFFER_BYTES).cast());
        bytes.write(BUFFER_BYTES);
        most_records.write(0);
    }
}

unsafe extern "C" fn take(_context: usize, _stream: u32, buffer: *mut u8, _: usize, used: usize) {
    type Next = unsafe extern "C" fn(*mut u8, usize, *mut *const u32) -> u32;
    let mut record = std::ptr::null();
    // SAFETY: it is `cuptiActivityGetNextRecord`, each record starts with its kind, and the buffer
    // is one that `lend` gave.
    unsafe {
        let next = transmute::<usize, Next>(NEXT_RECORD.load(Relaxed));
        cold::with_trace(|trace| {
            while next(buffer, used, &mut record) == 0 {
                match record.read() {
                    CONCURRENT_KERNEL => add_kernel(trace, &*record.cast()),
                    COPY => add_copy(trace, &*record.cast()),
                    _ => None,
                };
            }
            Some(())
        });
        libc::free(buffer.cast());
    }
}

/// # Safety
/// The record must be CUPTI's.
unsafe fn add_kernel(trace: &mut Trace, record: &Kernel) -> Option<()> {
    let Kernel { grid, block, dynamic_shared_bytes, name, .. } = *record;
    // SAFETY: the name is null or a C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    let target = Target::Kernel(trace.kernel(name.to_bytes()));
    let shape = Some(Shape { grid, block, dynamic_shared_bytes });
    let launch = trace.launch(Launch { target, shape, queue: 0, build: 0 });
    let timed = if record.graph_node == 0 { Timed::Launch } else { Timed::Node };
    add(trace, timed(launch), record.start, record.end)
}

fn add_copy(trace: &mut Trace, record: &Copy) -> Option<()> {
    let direction = match record.way {
        1 | 3 => Direction::ToDevice,
        2 | 4 => Direction::ToHost,
        5..=8 | 10 => Direction::OnDevice,
        _ => Direction::Unknown,
    };
    let is_large = record.bytes >= LARGE_BYTES;
    let is_pageable = is_large && record.memories.contains(&PAGEABLE);
    (record.graph_node == 0).then_some(())?;
    add(
        trace,
        Timed::Copy(Route { direction, is_large, is_pageable }.pack()),
        record.start,
        record.end,
    )
}

/// Work that had not finished at a forced flush has no end.
fn add(trace: &mut Trace, timed: Timed, start: u64, end: u64) -> Option<()> {
    let ns = end.checked_sub(start).filter(|_| start != 0)?;
    let timing = trace.timing(timed)?;
    timing.exact_ns.add(ns);
    timing.exact_count.add(1);
    Some(())
}
