//! The blocks of one process's file. They are copied, not mapped, so a file that shrinks or
//! changes under the reader cannot hurt it.

use crate::files::read_at;
use crate::units::Nanos;
use anyhow::{Result, bail, ensure};
use cuwhy_format::event::{self, Event, LONG_WORDS};
use cuwhy_format::layout::{BLOCK_BYTES, BlockHeader, BlockKind, FORMAT_VERSION, Header, MAGIC};
use cuwhy_format::settings::LARGEST_MAX_SIZE;
use std::fs::File;
use std::sync::atomic::{Ordering, fence};
use zerocopy::FromBytes;

const LARGEST_FILE: u64 = LARGEST_MAX_SIZE + (1 << 30);
/// From a megahertz to a hundred gigahertz.
const CLOCK_RATES: std::ops::RangeInclusive<u64> = 1_000_000..=100_000_000_000;

/// Converts the recording CPU's ticks.
#[derive(Clone, Copy)]
pub struct Clock {
    ns_per_tick: f64,
    pub anchor_ticks: u64,
    anchor: Nanos,
    /// What a pair of clock reads adds to a measurement.
    pub read_cost: Nanos,
}

impl Clock {
    pub fn duration(&self, ticks: u64) -> Nanos {
        Nanos(ticks).times(self.ns_per_tick)
    }

    pub fn after_anchor(&self, ticks: u64) -> Nanos {
        self.anchor + self.duration(ticks)
    }

    pub fn ticks_in(&self, time: Nanos) -> u64 {
        time.times(1.0 / self.ns_per_tick).0
    }

    /// Since the anchor.
    pub fn ticks_at(&self, moment: Nanos) -> u64 {
        self.ticks_in(moment - self.anchor)
    }

    pub fn moment(&self, ticks: u64) -> Nanos {
        self.after_anchor(ticks.saturating_sub(self.anchor_ticks))
    }
}

pub struct Blocks<'a> {
    file: &'a File,
    pub header: Header,
    pub clock: Clock,
    /// Blocks that are cut short or make no sense.
    pub damaged: u64,
    buffer: Vec<u8>,
}

pub struct Block<'a> {
    pub header: BlockHeader,
    pub body: &'a [u8],
}

impl Block<'_> {
    /// Every record that fits in the body, complete or not.
    pub fn all<T: FromBytes>(&self) -> impl Iterator<Item = T> {
        self.body.chunks_exact(size_of::<T>()).filter_map(|bytes| T::read_from_bytes(bytes).ok())
    }

    pub fn records<T: FromBytes>(&self) -> impl Iterator<Item = T> {
        self.all().take(self.header.used.get() as usize)
    }

    pub fn events(&self) -> impl Iterator<Item = Event> {
        event::unpack(self.all()).take(self.header.used.get() as usize)
    }
}

fn read_record<T: FromBytes>(file: &File, offset: u64) -> Option<T> {
    let mut bytes = vec![0; size_of::<T>()];
    let length = read_at(file, &mut bytes, offset).ok()?;
    T::read_from_bytes(&bytes[..length]).ok()
}

impl<'a> Blocks<'a> {
    pub fn open(file: &'a File) -> Result<Self> {
        let length = file.metadata()?.len();
        ensure!(
            length > 0,
            "it is empty: the disk was full, or the file size limit (ulimit -f) too low"
        );
        ensure!(length <= LARGEST_FILE, "it is larger than any trace can be");
        let Some([magic, version]) =
            read_record::<[u64; 2]>(file, 0).filter(|[magic, _]| [0, MAGIC].contains(magic))
        else {
            bail!("it is not a cuwhy trace");
        };
        ensure!(magic == MAGIC, "its header was never finished");
        ensure!(
            version <= FORMAT_VERSION,
            "it has format {version}, and this cuwhy reads up to {FORMAT_VERSION}: install a newer cuwhy"
        );
        let Some(header) = read_record::<Header>(file, 0) else {
            bail!("it is cut short in its header")
        };
        let rate = header.clock.ticks_per_second.get();
        ensure!(version > 0 && CLOCK_RATES.contains(&rate), "its header is damaged");
        let ns_per_tick = 1e9 / rate as f64;
        let clock = Clock {
            ns_per_tick,
            anchor_ticks: header.clock.ticks.get(),
            anchor: Nanos(header.clock.unix_ns.get()),
            read_cost: Nanos(header.clock.read_cost.get()).times(ns_per_tick),
        };
        Ok(Self { file, header, clock, damaged: 0, buffer: vec![0; BLOCK_BYTES] })
    }

    /// The offset and kind of each block in use now, in the order in which they were handed out.
    pub fn list(&mut self) -> Result<Vec<(u64, BlockKind)>> {
        let length = self.file.metadata()?.len().min(LARGEST_FILE);
        self.damaged = u64::from(length % BLOCK_BYTES as u64 != 0);
        let mut blocks = Vec::new();
        for offset in (0..length).step_by(BLOCK_BYTES).skip(1) {
            let Some(header) = read_record::<BlockHeader>(self.file, offset) else { break };
            match BlockKind::from_word(header.kind.get()) {
                Some(kind) => blocks.push((header.sequence.get(), offset, kind)),
                None => self.damaged += u64::from(header.kind.get() != 0),
            }
        }
        blocks.sort_unstable_by_key(|(sequence, ..)| *sequence);
        Ok(blocks.into_iter().map(|(_, offset, kind)| (offset, kind)).collect())
    }

    /// A block of events' slot, and the first of them.
    pub fn first_event(&self, offset: u64) -> Option<(u64, Event)> {
        let bytes =
            read_record::<[u8; size_of::<(BlockHeader, [u64; LONG_WORDS])>()]>(self.file, offset)?;
        let (header, body) = BlockHeader::read_from_prefix(&bytes).ok()?;
        let block = Block { header, body };
        Some((block.header.slot.get(), block.events().next()?))
    }

    /// `None` if the block went to another use while it was being read.
    pub fn read(&mut self, offset: u64, kind: BlockKind) -> Option<Block<'_>> {
        let header = read_record::<BlockHeader>(self.file, offset)?;
        let start = offset + size_of::<BlockHeader>() as u64;
        let body = &mut self.buffer[size_of::<BlockHeader>()..];
        // The writer is on another core, and Arm may reorder the three copies.
        fence(Ordering::Acquire);
        let length = read_at(self.file, body, start).ok()?;
        fence(Ordering::Acquire);
        let after = read_record::<BlockHeader>(self.file, offset)?;
        let is_same = [&header, &after].iter().all(|read| read.kind.get() == kind as u64)
            && header.sequence.get() == after.sequence.get();
        is_same.then_some(Block { header, body: &body[..length] })
    }
}
