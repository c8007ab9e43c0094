//! A thread's cache of the launches that it has made: from arguments to numbers in the trace.

use super::arguments::Launched;
use super::rows::Place;
use crate::cpu::prefetch;
use cuwhy_format::api::Direction;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Every thread may cache this many launches, and the first few to need more may cache far more.
const CAPACITY: usize = 448;
const LARGE_CAPACITY: usize = 7168;
const RECENT_BITS: u32 = 10;

static LARGE_CACHES_LEFT: AtomicUsize = AtomicUsize::new(2);

/// A launch that the driver has accepted, as the express path sees it, in five words.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Signature([u64; 5]);

impl Signature {
    /// `route` tells apart the contexts and hooks that the same arguments can go through. The
    /// driver's limits keep the dimensions from overlapping.
    #[inline(always)]
    pub fn new(launched: &Launched, route: u64) -> Self {
        let Launched { handle, shape, stream } = *launched;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let ([x, y, z], [width, height, depth]) = (shape.grid, shape.block);
        let rest = pair(y, z) + (pair(width, height) << 16);
        Self([
            handle,
            stream,
            pair(x, shape.dynamic_shared_bytes),
            rest,
            route + (u64::from(depth) << 48),
        ])
    }

    #[inline(always)]
    fn bucket(&self) -> usize {
        let [handle, stream, first, rest, _] = self.0;
        let mixed = handle ^ stream ^ first.rotate_left(24) ^ rest.rotate_left(7);
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS)) as usize
    }
}

/// One cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Known {
    /// Zeros, and no place, until the express path has met it.
    pub signature: Signature,
    pub place: Option<Place>,
    pub launch: u32,
    pub queue: u16,
    /// For a copy or a fill, which has no launch number: its direction and the size of an element.
    pub transfer: Option<(Direction, u8)>,
}

const _: () = assert!(size_of::<Known>() == 64);

#[repr(C)]
pub struct Launches {
    known: Vec<Known>,
    /// Indices in `known`, by a cheap hash. Any of them may be stale.
    recent: [u16; 1 << RECENT_BITS],
    /// The same, by the arguments with the stream spelled out, and the context.
    all: FxHashMap<(Launched, u64), u16>,
    is_large: bool,
}

impl Default for Launches {
    fn default() -> Self {
        Self { known: Vec::new(), recent: [0; _], all: FxHashMap::default(), is_large: false }
    }
}

impl Launches {
    #[inline(always)]
    pub fn recent(&self, signature: &Signature) -> Option<&Known> {
        let index = usize::from(self.recent[signature.bucket()]);
        let known = self.known.get(index)?;
        // A loop makes its launches in the order of their entries.
        let next = &self.known[(index + 1).min(self.known.len() - 1)];
        prefetch(next.place.map_or(std::ptr::null(), Place::row));
        prefetch(std::ptr::from_ref(next).wrapping_add(1));
        let words = known.signature.0.iter().zip(&signature.0);
        (words.fold(0, |difference, (a, b)| difference | a ^ b) == 0).then_some(known)
    }

    /// Makes a known launch a recent one. `place` finds the row for its number.
    pub fn promote(
        &mut self,
        key: (Launched, u64),
        signature: Signature,
        place: impl FnOnce(u32) -> Option<Place>,
    ) -> Option<()> {
        let index = *self.all.get(&key)?;
        let known = &mut self.known[usize::from(index)];
        (known.place, known.signature) = (Some(place(known.launch)?), signature);
        self.recent[signature.bucket()] = index;
        Some(())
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
            self.is_large = LARGE_CACHES_LEFT
                .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
                .is_ok();
        }
        if self.known.len() == if self.is_large { LARGE_CAPACITY } else { CAPACITY } {
            self.clear();
        }
        self.all.insert(key, self.known.len() as u16);
        self.known.push(Known {
            signature: Signature::default(),
            place: None,
            launch,
            queue,
            transfer,
        });
    }
}
