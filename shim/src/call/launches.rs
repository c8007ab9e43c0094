//! A thread's cache of the launches that it has made: from arguments to numbers in the trace.

use super::arguments::Launched;
use super::rows::Place;
use cuwhy_format::api::{Direction, FunctionId};
use cuwhy_format::definition::Shape;
use cuwhy_format::event::{Brief, Detail};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use zerocopy::{Immutable, IntoBytes};

/// Every thread may cache this many launches, and the first few to need more may cache far more.
const CAPACITY: usize = 448;
const LARGE_CAPACITY: usize = 7168;

static LARGE_CACHES_LEFT: AtomicUsize = AtomicUsize::new(2);

/// A launch as the express hooks put it aside. It starts as `CUlaunchConfig` does.
#[derive(Clone, Copy, IntoBytes, Immutable)]
#[repr(C, align(16))]
pub struct Signature {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The indices of the outermost hook and of the driver's, which may be the same.
    pub hooks: [u16; 2],
    pub stream: u64,
    /// For a copy or a fill, the index of its hook. Its grid is then the logarithm of its count.
    pub handle: u64,
}

impl Signature {
    pub fn launched(&self) -> Launched {
        let Self { grid, block, shared_bytes, stream, handle, .. } = *self;
        Launched {
            handle,
            shape: Shape { grid, block, dynamic_shared_bytes: shared_bytes },
            stream,
        }
    }

    /// In two parts, which are each short enough to be compared without a call.
    #[inline(always)]
    fn is(&self, other: &Self) -> bool {
        let [(a, b), (c, d)] = [self, other].map(|it| it.as_bytes().split_at(32));
        (a == c) & (b == d)
    }
}

/// What the express path needs to know a launch again, and to record it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shortcut {
    signature: Signature,
    pub place: Place,
    pub brief: Option<Brief>,
    pub function: FunctionId,
    context: u16,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Known {
    /// `None` until the express path has met it.
    shortcut: Option<Shortcut>,
    pub launch: u32,
    pub queue: u16,
    /// For a copy or a fill, which has no launch number: its direction and the size of an element.
    pub transfer: Option<(Direction, u8)>,
}

// The express hooks find an entry with a shift.
const _: () = assert!(size_of::<Known>().is_power_of_two());

#[derive(Default)]
#[repr(C)]
pub struct Launches {
    known: Vec<Known>,
    /// Indices in `known`, by the arguments with the stream spelled out, and the context.
    all: FxHashMap<(Launched, u64), u16>,
    is_large: bool,
}

impl Launches {
    pub fn address(&self) -> usize {
        self.known.as_ptr().addr()
    }

    /// The launch at that index, if it is this one. `context` is a number that stands for the thread's.
    #[inline(always)]
    pub fn at(
        &self,
        index: u16,
        signature: &Signature,
        context: u16,
    ) -> Option<(&Known, &Shortcut)> {
        let known = self.known.get(usize::from(index))?;
        let shortcut = known.shortcut.as_ref().filter(|it| it.context == context)?;
        shortcut.signature.is(signature).then_some((known, shortcut))
    }

    /// Gives a known launch a shortcut, and returns its index. `place` finds the row for its number.
    pub fn promote(
        &mut self,
        key: (Launched, u64),
        (signature, context): (Signature, u16),
        function: FunctionId,
        place: impl FnOnce(u32) -> Option<Place>,
    ) -> Option<u16> {
        let index = *self.all.get(&key)?;
        let known = &mut self.known[usize::from(index)];
        let brief = Brief::of(function, known.queue, Detail::Launched(known.launch))
            .filter(|_| known.transfer.is_none());
        let place = place(known.launch)?;
        known.shortcut = Some(Shortcut { signature, place, brief, function, context });
        Some(index)
    }

    pub fn get(&self, key: (Launched, u64)) -> Option<&Known> {
        self.known.get(usize::from(*self.all.get(&key)?))
    }

    pub fn clear(&mut self) {
        self.known.clear();
        self.all.clear();
    }

    /// It allocates, so it belongs in a cold section.
    pub fn insert(
        &mut self,
        key: (Launched, u64),
        launch: u32,
        queue: u16,
        transfer: Option<(Direction, u8)>,
    ) {
        if self.known.len() == CAPACITY && !self.is_large {
            self.is_large =
                LARGE_CACHES_LEFT.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        }
        if self.known.len() == if self.is_large { LARGE_CAPACITY } else { CAPACITY } {
            self.clear();
        }
        self.all.insert(key, self.known.len() as u16);
        self.known.push(Known { shortcut: None, launch, queue, transfer });
    }
}
