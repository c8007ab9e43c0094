//! Finds the name and the build behind a kernel's handle.
//!
//! A driver from 12.3 on can be asked, but it logs an error when asked about a `CUkernel` as a
//! `CUfunction` or the reverse, so the look-ups that gave out handles are noted. For an older
//! driver the names themselves are kept.

use crate::{cold, driver, live};
use cuwhy_format::definition::Code;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

const MOST_HANDLES: usize = 56 << 10;
const MOST_MODULES: usize = 3 << 10;
const MOST_PARENTS: usize = 28 << 10;
const MOST_KEPT_BYTES: usize = 6 << 20;

#[derive(Default)]
pub struct Handles {
    /// A digest of the name, whose low bit says that the handle is a `CUkernel`.
    origins: FxHashMap<u64, u64>,
    names: FxHashMap<u64, Box<[u8]>>,
    kept_bytes: usize,
    /// What each module's image held, and the time that has gone to loading it.
    modules: FxHashMap<u64, (Option<Code>, u64)>,
    /// The handle that each was looked up in.
    parents: FxHashMap<u64, u64>,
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
    /// The parent is a `CUkernel`.
    FunctionOf,
    /// The handle is a module, and the parent a library.
    ModuleOf,
}

impl Recent {
    pub fn note(&mut self, handle: u64, origin: Origin, parent: u64, ticks: u64) {
        let digest = match origin {
            Origin::Function(name) => FxBuildHasher.hash_one(name) << 1,
            Origin::Kernel(name) => FxBuildHasher.hash_one(name) << 1 | 1,
            Origin::FunctionOf | Origin::ModuleOf => parent << 1,
        };
        let seen = FxBuildHasher.hash_one((handle, digest, parent));
        let entry = &mut self.0[seen as usize % 64];
        if std::mem::replace(entry, seen) != seen {
            cold::with(|shared| {
                shared.handles.note(handle, digest, origin, parent);
                shared.handles.module(parent).into_iter().for_each(|(_, load)| *load += ticks);
                Some(())
            });
        }
    }
}

impl Handles {
    pub fn note_module(&mut self, module: u64, code: Option<Code>, ticks: u64) {
        if self.modules.len() == MOST_MODULES {
            self.modules.clear();
        }
        self.parents.remove(&module);
        self.modules.insert(module, (code, ticks));
    }

    /// A function can come from a kernel, and a module from a library.
    fn module(&mut self, handle: u64) -> Option<&mut (Option<Code>, u64)> {
        let lineage =
            std::iter::successors(Some(handle), |handle| self.parents.get(handle).copied());
        self.modules.get_mut(&lineage.take(3).last()?)
    }

    fn note(&mut self, handle: u64, mut digest: u64, origin: Origin, parent: u64) {
        if self.parents.len() == MOST_PARENTS {
            self.parents.clear();
        }
        self.parents.insert(handle, parent);
        let name = match origin {
            Origin::Function(name) | Origin::Kernel(name) => Some(name),
            Origin::ModuleOf => return,
            Origin::FunctionOf => {
                digest = self.origins.get(&parent).map_or(digest, |digest| digest & !1);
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

pub fn note_type(handle: u64, is_kernel: bool) {
    cold::with(|shared| {
        let origins = &mut shared.handles.origins;
        (origins.len() < MOST_HANDLES)
            .then(|| _ = origins.entry(handle).or_insert(is_kernel.into()))
    });
}

#[derive(Default)]
pub struct Named {
    /// In the trace, or 0.
    pub number: u32,
    is_kernel: bool,
}

/// A handle that the driver has not `accepted` may be junk, so the driver is asked about it only
/// if it gave it out.
pub fn kernel(handle: u64, accepted: bool) -> Named {
    let (origin, kept) = cold::with(|shared| {
        let origin = shared.handles.origins.get(&handle).copied();
        let name = origin.and_then(|digest| shared.handles.names.get(&(digest & !1)).cloned());
        Some((origin, name.and_then(|name| Some(shared.trace()?.kernel(&name)))))
    })
    .unwrap_or_default();
    let is_kernel = origin.is_none_or(|digest| digest & 1 == 1);
    let ask = |is_kernel| {
        (accepted || origin.is_some()).then_some(())?;
        // SAFETY: checked above. The name is copied at once.
        let name = unsafe { driver::kernel_name(handle, is_kernel) }?;
        cold::with_trace(|trace| Some(Named { number: trace.kernel(name), is_kernel }))
    };
    let kept = kept.map(|number| Named { number, is_kernel });
    kept.or_else(|| [is_kernel, !is_kernel].into_iter().find_map(ask)).unwrap_or_default()
}

/// The numbers of the kernel and of its build, for a handle that the driver has accepted.
pub fn launched(handle: u64) -> (u32, u32) {
    let Named { number, is_kernel } = kernel(handle, true);
    let build = (number != 0).then(|| driver::build(handle, is_kernel)).and_then(|mut build| {
        cold::with(|shared| {
            if let Some((code, ticks)) = shared.handles.module(handle) {
                (build.code, build.load_ticks) = (code.clone(), std::mem::take(ticks));
            }
            shared.trace()?.build(number, build)
        })
    });
    (number, build.unwrap_or(0))
}
