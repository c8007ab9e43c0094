//! Finds the name behind a kernel's handle.
//!
//! A driver from 12.3 on can be asked, but it logs an error when asked about a `CUkernel` as a
//! `CUfunction` or the reverse, so the look-ups that gave out handles are noted. For an older
//! driver the names themselves are kept.

use crate::{cold, driver, live};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

const MOST_HANDLES: usize = 56 << 10;
const MOST_KEPT_BYTES: usize = 6 << 20;

#[derive(Default)]
pub struct Handles {
    /// A digest of the name, whose low bit says that the handle is a `CUkernel`.
    origins: FxHashMap<u64, u64>,
    names: FxHashMap<u64, Box<[u8]>>,
    kept_bytes: usize,
}

/// The look-ups that a thread has reported, so that repeating one takes no lock.
pub struct Recent([u64; 64]);

impl Default for Recent {
    fn default() -> Self {
        Self([0; _])
    }
}

pub enum Origin<'a> {
    Function(&'a [u8]),
    Kernel(&'a [u8]),
    FunctionOf(u64),
}

impl Recent {
    pub fn note(&mut self, handle: u64, origin: Origin) {
        let digest = match origin {
            Origin::Function(name) => FxBuildHasher.hash_one(name) << 1,
            Origin::Kernel(name) => FxBuildHasher.hash_one(name) << 1 | 1,
            Origin::FunctionOf(kernel) => kernel << 1,
        };
        let seen = FxBuildHasher.hash_one((handle, digest));
        let entry = &mut self.0[seen as usize % 64];
        if std::mem::replace(entry, seen) != seen {
            cold::with(|shared| {
                shared.handles.note(handle, digest, origin);
                Some(())
            });
        }
    }
}

impl Handles {
    fn note(&mut self, handle: u64, mut digest: u64, origin: Origin) {
        let name = match origin {
            Origin::Function(name) | Origin::Kernel(name) => Some(name),
            Origin::FunctionOf(kernel) => {
                digest = self.origins.get(&kernel).map_or(digest, |digest| digest & !1);
                None
            }
        };
        if self.origins.len() == MOST_HANDLES {
            self.origins.clear();
        }
        if self.origins.insert(handle, digest).is_some_and(|earlier| earlier != digest) {
            live::get().inspect(|live| live.epoch.add_shared(1));
        }
        let keeps = |name: &&[u8]| {
            !driver::has("cuFuncGetName") && self.kept_bytes + name.len() < MOST_KEPT_BYTES
        };
        if let Some(name) = name.filter(keeps).filter(|_| !self.names.contains_key(&(digest & !1)))
        {
            self.kept_bytes += name.len() + size_of::<(u64, Box<[u8]>)>();
            self.names.insert(digest & !1, name.into());
        }
    }
}

/// The kernel's number in the trace, or 0. A handle that the driver has not `accepted` may be
/// junk, so the driver is asked about it only if it gave it out.
pub fn kernel(handle: u64, accepted: bool) -> u32 {
    let (origin, kept) = cold::with(|shared| {
        let origin = shared.handles.origins.get(&handle).copied();
        let name = origin.and_then(|digest| shared.handles.names.get(&(digest & !1)).cloned());
        Some((origin, name.and_then(|name| Some(shared.trace()?.kernel(&name)))))
    })
    .unwrap_or_default();
    let ask = || {
        (accepted || origin.is_some()).then_some(())?;
        let is_kernel = origin.is_none_or(|digest| digest & 1 == 1);
        // SAFETY: checked above. The name is copied at once.
        let name = [is_kernel, !is_kernel]
            .into_iter()
            .find_map(|kind| unsafe { driver::kernel_name(handle, kind) })?;
        cold::with_trace(|trace| Some(trace.kernel(name)))
    };
    kept.or_else(ask).unwrap_or(0)
}
