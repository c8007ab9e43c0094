//! The cures that `cuwhy prove` has the shim apply. Nothing else turns them on.

use crate::settings;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{ATTRIBUTE_CELLS, Kind, Layer};
use cuwhy_format::settings::CACHE_QUERIES;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

const DEVICES: usize = 64;
const KNOWN: u64 = 1 << 32;

static REAL: AtomicUsize = AtomicUsize::new(0);
static ANSWERS: [[AtomicU64; ATTRIBUTE_CELLS]; DEVICES] =
    [const { [const { AtomicU64::new(0) }; _] }; _];

/// Every query of the runtime's for a device's properties ends in this one.
unsafe extern "C" fn cached_attribute(value: *mut u32, attribute: u32, device: u32) -> u32 {
    type Real = unsafe extern "C" fn(*mut u32, u32, u32) -> u32;
    let answer = ANSWERS
        .get(device as usize)
        .and_then(|row| row.get(attribute as usize))
        .filter(|_| !value.is_null());
    // SAFETY: it is `cuDeviceGetAttribute`, and the pointer is one that it would write through.
    unsafe {
        if let Some(known) = answer.map(|answer| answer.load(Relaxed)).filter(|answer| *answer != 0)
        {
            value.write_unaligned(known as u32);
            return SUCCESS;
        }
        let status =
            std::mem::transmute::<usize, Real>(REAL.load(Relaxed))(value, attribute, device);
        if let Some(answer) = answer.filter(|_| status == SUCCESS) {
            answer.store(KNOWN | u64::from(value.read_unaligned()), Relaxed);
        }
        status
    }
}

/// What a hook is to call in place of the real function.
pub fn stand_in(layer: Layer, kind: Kind, real: usize) -> usize {
    let caches = settings::get()
        .and_then(|it| it.cure.as_ref())
        .is_some_and(|cure| cure.as_bytes() == CACHE_QUERIES.as_bytes());
    if !caches || (layer, kind) != (Layer::Driver, Kind::Attribute) {
        return real;
    }
    REAL.store(real, Relaxed);
    (cached_attribute as *const ()).expose_provenance()
}

/// Called before the driver starts and reads its settings.
#[cold]
pub fn before_start() {
    if let Some(name) = settings::get().and_then(|it| it.cure.as_ref()) {
        crate::os::process::unset_variable(name);
    }
}
