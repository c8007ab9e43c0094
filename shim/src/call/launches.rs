//! A thread's cache of the launches that it has made: from arguments to numbers in the trace.

use super::arguments::Launched;
use super::rows::Place;
use cuwhy_format::definition::Shape;
use rustc_hash::FxHashMap;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Every thread may cache this many launches, and the first few to need more may cache far more.
const CAPACITY: usize = 448;
const LARGE_CAPACITY: usize = 7168;
const RECENT_BITS: u32 = 10;

static LARGE_CACHES_LEFT: AtomicUsize = AtomicUsize::new(2);

/// A launch's arguments as whole words, which compare in a few steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LaunchKey {
    handle: u64,
    stream: u64,
    sizes: [u64; 4],
}

impl LaunchKey {
    #[inline(always)]
    pub fn new(Launched { handle, shape, stream }: Launched) -> Self {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let ([x, y, z], [width, height, depth]) = (shape.grid, shape.block);
        let sizes =
            [pair(x, y), pair(z, width), pair(height, depth), shape.dynamic_shared_bytes.into()];
        Self { handle, stream, sizes }
    }

    pub fn launched(&self) -> Launched {
        let [[x, y], [z, width], [height, depth], [dynamic_shared_bytes, _]] =
            self.sizes.map(|word| [word as u32, (word >> 32) as u32]);
        let shape = Shape { grid: [x, y, z], block: [width, height, depth], dynamic_shared_bytes };
        Launched { handle: self.handle, shape, stream: self.stream }
    }

    #[inline(always)]
    fn bucket(&self) -> usize {
        let mixed = self.handle ^ self.stream ^ self.sizes[0].rotate_left(16);
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS)) as usize
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Known {
    /// The express path's side: the arguments as its hooks get them, the addresses of those hooks,
    /// and the row that they count in. The addresses are 0 until it has been used.
    pub arguments: LaunchKey,
    pub hooks: [usize; 2],
    pub context: u64,
    pub place: Option<Place>,
    pub row_key: u64,
    /// The stream that the work really goes to.
    pub stream: u64,
    pub launch: u32,
    pub queue: u16,
}

pub struct Launches {
    /// By the arguments, with the stream spelled out, and the context.
    all: FxHashMap<(LaunchKey, u64), Known>,
    is_large: bool,
    /// Entries of `all`, by a cheap hash. Emptied whenever those may move.
    recent: [Option<NonNull<Known>>; 1 << RECENT_BITS],
}

impl Default for Launches {
    fn default() -> Self {
        Self { all: FxHashMap::default(), is_large: false, recent: [None; _] }
    }
}

impl Launches {
    #[inline(always)]
    pub fn recent(
        &self,
        arguments: &LaunchKey,
        hooks: [usize; 2],
        context: u64,
    ) -> Option<NonNull<Known>> {
        let entry = self.recent[arguments.bucket()]?;
        // SAFETY: see `recent`.
        let known = unsafe { entry.as_ref() };
        (known.arguments == *arguments && known.hooks == hooks && known.context == context)
            .then_some(entry)
    }

    /// Lets `prepare` fit a known launch for the express path, and makes it a recent one.
    pub fn promote(
        &mut self,
        launched: Launched,
        context: u64,
        prepare: impl FnOnce(&mut Known) -> Option<()>,
    ) -> Option<NonNull<Known>> {
        let known = self.all.get_mut(&(LaunchKey::new(launched), context))?;
        prepare(known)?;
        let bucket = known.arguments.bucket();
        self.recent[bucket] = Some(NonNull::from(known));
        self.recent[bucket]
    }

    pub fn get(&self, launched: Launched, context: u64) -> Option<&Known> {
        self.all.get(&(LaunchKey::new(launched), context))
    }

    pub fn clear(&mut self) {
        if !self.all.is_empty() {
            self.recent.fill(None);
            self.all.clear();
        }
    }

    /// It allocates, so it belongs in a cold section.
    pub fn insert(&mut self, launched: Launched, context: u64, launch: u32, queue: u16) {
        if self.all.len() == CAPACITY && !self.is_large {
            self.is_large = LARGE_CACHES_LEFT
                .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
                .is_ok();
        }
        if self.all.len() == if self.is_large { LARGE_CAPACITY } else { CAPACITY } {
            self.clear();
        }
        if self.all.len() == self.all.capacity() {
            self.recent.fill(None);
        }
        let (arguments, stream) = (LaunchKey::new(launched), launched.stream);
        let known = Known {
            arguments,
            hooks: [0; 2],
            context,
            place: None,
            row_key: 0,
            stream,
            launch,
            queue,
        };
        self.all.insert((arguments, context), known);
    }
}
