//! Two devices, each with its primary context.

use crate::scenario;
use crate::state::{self, Handle, State};
use crate::status::*;
use crate::stream::take;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering};

pub const VERSION: u32 = 13000;
const ATTRIBUTES: u32 = 148;
pub const DEVICES: u32 = 2;
const FIRST_CONTEXT: Handle = 0x1000;
const NAME: &[u8] = b"cuwhy simulated GPU\0";
const STARTUP_NS: u64 = 5_000_000;
/// The real driver asks the hardware for the two clock rates.
const CLOCK_QUERY_NS: u64 = 450_000;
pub const MEMORY_BYTES: usize = 8 << 30;

static STARTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(0) };
    static BELOW_CURRENT: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub fn started() -> Result {
    STARTED.load(Ordering::Relaxed).then_some(()).ok_or(NOT_INITIALIZED)
}

#[inline]
fn check(device: u32) -> Result<u32> {
    started()?;
    (device < DEVICES).then_some(device).ok_or(INVALID_DEVICE.because("There is no such device"))
}

/// The calling thread's device.
#[inline]
pub fn current() -> Result<u32> {
    started()?;
    let device = CURRENT.get().checked_sub(FIRST_CONTEXT);
    Ok(device.ok_or(INVALID_CONTEXT.because("The thread has no context"))? as u32)
}

/// The calling thread's, or 0.
pub fn context() -> Handle {
    CURRENT.get()
}

fn attribute(attribute: u32) -> Result<u32> {
    Ok(match attribute {
        1..=3 => 1024,
        4 => 64,
        5 => i32::MAX as u32,
        6 | 7 => 65535,
        8 => 48 << 10,
        10 => 32,
        12 | 82 => 65536,
        13 | 36 => {
            take(CLOCK_QUERY_NS);
            1_980_000
        }
        16 => 132,
        35 => (cfg!(windows) && !scenario::is_wddm()).into(),
        39 => 2048,
        41 => 1,
        75 => 9,
        81 => 228 << 10,
        104 => scenario::is_wddm().into(),
        106 => 32,
        111 => 1024,
        _ if (1..ATTRIBUTES).contains(&attribute) => 0,
        _ => return Err(INVALID_VALUE.because("There is no such attribute")),
    })
}

exports! {
    fn cuInit(_: u32) {
        if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty() || list == "-1") {
            return Err(NO_DEVICE);
        }
        if !STARTED.swap(true, Ordering::Relaxed) {
            take(STARTUP_NS);
        }
        Ok(())
    }

    fn cuDriverGetVersion(version: *mut u32) { put(version, VERSION) }
    fn cuDeviceGetCount(count: *mut u32) { started().and_then(|()| put(count, DEVICES)) }
    fn cuDeviceGet(device: *mut u32, ordinal: u32) { put(device, check(ordinal)?) }
    fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: u32) { put(uuid, [check(device)? as u8 + 1; 16]) }

    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: u32) {
        check(device).and_then(|_| put(bytes, MEMORY_BYTES))
    }

    fn cuDeviceGetName(name: *mut u8, room: u32, device: u32) {
        check(device)?;
        let length = NAME.len().min(room as usize).checked_sub(1).ok_or(INVALID_VALUE)?;
        put(name, 0)?;
        name.copy_from(NAME.as_ptr(), length);
        put(name.add(length), 0)
    }

    fn cuDeviceGetAttribute(value: *mut u32, which: u32, device: u32) {
        check(device)?;
        put(value, attribute(which)?)
    }

    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: u32) {
        put(context, FIRST_CONTEXT + Handle::from(check(device)?))
    }

    fn cuDevicePrimaryCtxRelease_v2(device: u32) { check(device).map(drop) }

    fn cuDevicePrimaryCtxReset_v2(device: u32) {
        check(device).map(|_| *state::lock() = State::EMPTY)
    }

    fn cuCtxCreate_v2(context: *mut Handle, _: u32, device: u32) {
        CURRENT.set(FIRST_CONTEXT + Handle::from(check(device)?));
        put(context, CURRENT.get())
    }

    fn cuCtxDestroy_v2(_: Handle) { started().map(|()| CURRENT.set(0)) }
    fn cuCtxGetCurrent(context: *mut Handle) { started().and_then(|()| put(context, CURRENT.get())) }
    fn cuCtxGetDevice(device: *mut u32) { put(device, current()?) }

    fn cuCtxGetDevice_v2(device: *mut u32, context: Handle) {
        let named = context.checked_sub(FIRST_CONTEXT).map(|device| check(device as u32));
        put(device, named.unwrap_or_else(current)?)
    }

    fn cuCtxPushCurrent_v2(context: Handle) {
        started()?;
        (context.wrapping_sub(FIRST_CONTEXT) < DEVICES.into()).then_some(()).ok_or(INVALID_CONTEXT)?;
        BELOW_CURRENT.with_borrow_mut(|below| below.push(CURRENT.replace(context)));
        Ok(())
    }

    fn cuCtxPopCurrent_v2(context: *mut Handle) {
        current()?;
        let _optional = put(context, CURRENT.replace(BELOW_CURRENT.with_borrow_mut(Vec::pop).unwrap_or(0)));
        Ok(())
    }

    fn cuCtxSetCurrent(context: Handle) {
        started()?;
        let is_valid = context == 0 || context.wrapping_sub(FIRST_CONTEXT) < DEVICES.into();
        is_valid.then(|| CURRENT.set(context)).ok_or(INVALID_CONTEXT)
    }
}
