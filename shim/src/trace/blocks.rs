//! Hands out the file's blocks. When there are no more, the timeline gives up its middle: to its
//! own newest events, and to the totals.

use super::file::TraceFile;
use crate::os::file::address_space;
use cuwhy_format::Word;
use cuwhy_format::histogram::Histogram;
use cuwhy_format::layout::{
    BLOCK_BYTES, BODY_BYTES, BlockHeader, BlockKind, Header, Pause, Slot, Tally,
};
use cuwhy_format::ledger::Mark;
use cuwhy_format::row::{Row, SiteWeight};
use cuwhy_format::timing::Timing;
use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::atomic::{Ordering, fence};

/// Reserved at the start, so that the totals have room whatever becomes of the folder.
const FIRST_BLOCKS: usize = 16;
const GROWTH_BLOCKS: usize = 8;
/// How far the totals may take the file past its cap once the timeline has nothing to give.
const OVERDRAFT_BYTES: usize = 512 << 20;
/// One part in this many of the timeline stays with the start of the run.
const KEPT_START: usize = 4;

/// A type that a block's body can be an array of.
///
/// # Safety
/// It must be made of `Word`s alone.
pub unsafe trait Record: 'static {}
macro_rules! records {
    ($($type:ty),*) => { $(
        // SAFETY: it is.
        unsafe impl Record for $type {}
    )* };
}
records!(Word, Slot, Tally, Row, Histogram, SiteWeight, Mark, Timing, Pause);

/// A block in the mapping, which is never removed.
#[derive(Clone, Copy)]
pub struct Block(std::ptr::NonNull<BlockHeader>);

// SAFETY: a block holds atomics, and bytes that are written under the cold lock.
unsafe impl Send for Block {}

impl Block {
    #[inline]
    pub fn header(self) -> &'static BlockHeader {
        // SAFETY: the block is mapped and reserved.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn body(self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub fn records<T: Record>(self) -> &'static [T] {
        // SAFETY: the body is that long and aligned, and any bytes are valid words.
        unsafe { std::slice::from_raw_parts(self.body().cast(), BODY_BYTES / size_of::<T>()) }
    }

    pub fn append(self, bytes: &[u8]) -> bool {
        let used = self.header().used.get() as usize;
        let fits = used <= BODY_BYTES && bytes.len() <= BODY_BYTES - used;
        if fits {
            // SAFETY: in bounds.
            unsafe { self.body().add(used).copy_from(bytes.as_ptr(), bytes.len()) };
            self.header().used.publish((used + bytes.len()) as u64);
        }
        fits
    }
}

pub struct Blocks {
    pub file: TraceFile,
    header: &'static Header,
    handed_out: usize,
    cap: usize,
    sequence: u64,
    /// The timeline's full blocks, oldest first.
    full: VecDeque<Block>,
}

impl Blocks {
    pub fn create(
        folder: &Path,
        id: u64,
        cap: u64,
        share: bool,
    ) -> io::Result<(Self, &'static Header)> {
        let most =
            (cap as usize + OVERDRAFT_BYTES).min(address_space().max(FIRST_BLOCKS * BLOCK_BYTES));
        let mut file = TraceFile::create(folder, id, most, share)?;
        // The least that is of use: the header, the tallies and the functions' names.
        let grown =
            [FIRST_BLOCKS, 8, 3].into_iter().find_map(|blocks| file.grow(blocks * BLOCK_BYTES));
        grown.ok_or(io::ErrorKind::StorageFull)?;
        // SAFETY: the first block is reserved, and a header is made of words.
        let header = unsafe { &*file.mapping.at(0).cast::<Header>() };
        let cap = most.min(cap as usize) / BLOCK_BYTES;
        Ok((Self { file, header, handed_out: 1, cap, sequence: 0, full: VecDeque::new() }, header))
    }

    pub fn for_totals(&mut self, kind: BlockKind, slot: u32) -> Option<Block> {
        let block = self.within_cap().or_else(|| self.reclaim(true)).or_else(|| self.fresh(1))?;
        Some(self.label(block, kind, slot, 0))
    }

    /// Exchanges a thread's full block, if it has one, for an empty one.
    pub fn for_events(&mut self, full: Option<Block>, slot: u32, thread: u64) -> Option<Block> {
        self.full.extend(full);
        let block = self.within_cap().or_else(|| self.reclaim(false))?;
        Some(self.label(block, BlockKind::Events, slot, thread))
    }

    fn within_cap(&mut self) -> Option<Block> {
        let wanted =
            self.cap.checked_sub(self.handed_out).filter(|left| *left > 0)?.min(GROWTH_BLOCKS);
        let is_reserved = self.handed_out * BLOCK_BYTES < self.file.length();
        let is_refused = self.header.space_refused.get() != 0;
        let may_have = is_reserved || !is_refused && self.file.leaves_room(wanted * BLOCK_BYTES);
        let block = may_have.then(|| self.fresh(wanted)).flatten();
        if block.is_none() {
            self.header.space_refused.set(1);
        }
        block
    }

    fn fresh(&mut self, growth: usize) -> Option<Block> {
        let offset = self.handed_out * BLOCK_BYTES;
        if offset >= self.file.length() {
            self.file.grow(growth * BLOCK_BYTES)?;
        }
        self.handed_out += 1;
        self.header.blocks.set(self.handed_out as u64);
        std::ptr::NonNull::new(self.file.mapping.at(offset).cast()).map(Block)
    }

    fn reclaim(&mut self, wipe: bool) -> Option<Block> {
        let block = self.full.remove(self.full.len() / KEPT_START)?;
        block.header().kind.set(0);
        self.header.dropped_events.add_shared(block.header().used.take());
        fence(Ordering::Release);
        if wipe {
            block.records::<Word>().iter().for_each(|word| word.set(0));
        }
        Some(block)
    }

    fn label(&mut self, block: Block, kind: BlockKind, slot: u32, thread: u64) -> Block {
        self.sequence += 1;
        let header = block.header();
        header.sequence.set(self.sequence);
        header.slot.set(slot.into());
        header.thread.set(thread);
        header.kind.publish(kind as u64);
        block
    }
}

/// Records of one type, packed into as many blocks as they need.
pub struct Arena<T: Record> {
    block: Option<Block>,
    free: &'static [T],
    pub count: usize,
}

impl<T: Record> Default for Arena<T> {
    fn default() -> Self {
        Self { block: None, free: &[], count: 0 }
    }
}

impl<T: Record> Arena<T> {
    pub fn add(
        &mut self,
        blocks: &mut Blocks,
        kind: BlockKind,
        fill: impl FnOnce(&T),
    ) -> Option<&'static T> {
        if self.free.is_empty() {
            self.block = blocks.for_totals(kind, 0);
            self.free = self.block?.records();
        }
        let record = self.free.split_off_first()?;
        fill(record);
        let used = &self.block?.header().used;
        used.publish(used.get() + 1);
        self.count += 1;
        Some(record)
    }
}
