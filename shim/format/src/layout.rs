//! A trace file is a run of equal blocks. The first holds the [`Header`]; each of the others
//! starts with a [`BlockHeader`] that says what it holds.

use crate::Word;
use crate::api::{CELLS_USED, FunctionId};
use crate::ledger::Ledger;
use serde::Serialize;
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

pub const MAGIC: u64 = u64::from_le_bytes(*b"cuwhy\0\r\n");
pub const FORMAT_VERSION: u64 = 1;
pub const EXTENSION: &str = "cuwhy";
/// Starts a text file that stands in for a trace which is being written on a local disk. The
/// rest of the file is that trace's path.
pub const ELSEWHERE: &[u8] = b"cuwhy: this trace is at ";

pub const BLOCK_BYTES: usize = 32 << 10;
pub const BODY_BYTES: usize = BLOCK_BYTES - size_of::<BlockHeader>();

/// How many functions a trace can name.
pub const MOST_FUNCTIONS: usize = BODY_BYTES / size_of::<Tally>();
/// Stands for console writes wherever a function is expected.
pub const CONSOLE: FunctionId = 0xffe;
/// The same for NVTX ranges.
pub const PHASE: FunctionId = 0xffd;
pub const NO_FUNCTION: FunctionId = 0xfff;

/// Times in a trace are ticks of the recording CPU's clock; this converts them.
#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct ClockAnchor {
    pub ticks_per_second: Word,
    /// The ticks that a pair of clock reads adds to what it measures.
    pub read_cost: Word,
    /// One moment, on three clocks.
    pub ticks: Word,
    pub unix_ns: Word,
    pub monotonic_ns: Word,
}

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Header {
    /// Written last.
    pub magic: Word,
    pub version: Word,
    pub id: Word,
    pub pid: Word,
    pub clock: ClockAnchor,
    /// When the shim was loaded, or the process forked.
    pub born_monotonic_ns: Word,
    /// When the process called `exit`, or 0.
    pub exit_ticks: Word,
    pub peak_rss_bytes: Word,
    /// How many blocks are in use, this one included. A shorter file has been cut.
    pub blocks: Word,
    /// Timeline events that were overwritten or found no room.
    pub dropped_events: Word,
    /// Not 0 once the filesystem or a limit has refused more space.
    pub space_refused: Word,
    /// Not 0 once trouble in the shim has turned recording off.
    pub broken: Word,
    /// The console writes of threads that have no slot.
    pub console: ConsoleTable,
    /// How long the cgroup's CPU quota has held the process back, plus one; 0 if not known.
    pub throttled_ns: Word,
    /// Device memory that is allocated now, and the most that has been.
    pub device_bytes: Word,
    pub peak_device_bytes: Word,
    /// What timing the GPU has cost the host.
    pub sampling_ticks: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ConsoleKind {
    Terminal,
    Pipe,
    File,
    Socket,
    Null,
}

impl ConsoleKind {
    pub const ALL: [Self; 5] = [Self::Terminal, Self::Pipe, Self::File, Self::Socket, Self::Null];
}

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct ConsoleTotals {
    pub writes: Word,
    pub bytes: Word,
    pub ticks: Word,
}

/// Indexed by descriptor less one, then by [`ConsoleKind`].
pub type ConsoleTable = [[ConsoleTotals; ConsoleKind::ALL.len()]; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum BlockKind {
    /// [`crate::definition::Definition`]s; `used` counts bytes.
    Definitions = 1,
    /// One [`Slot`].
    Slot,
    /// [`crate::row::Row`]s; here and below `used` counts records.
    Rows,
    Histograms,
    SiteWeights,
    /// One slot's [`crate::ledger::Mark`]s.
    Marks,
    /// A [`Tally`] for each function.
    Tallies,
    /// One slot's [`crate::event::Event`]s.
    Events,
    Timings,
    Pauses,
}

impl BlockKind {
    pub fn from_word(word: u64) -> Option<Self> {
        use BlockKind::*;
        [Definitions, Slot, Rows, Histograms, SiteWeights, Marks, Tallies, Events, Timings, Pauses]
            .into_iter()
            .find(|kind| *kind as u64 == word)
    }
}

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct BlockHeader {
    /// A [`BlockKind`], or 0 while the block is free or being reused.
    pub kind: Word,
    /// Grows each time that any block is handed out, so a reader can tell that one was reused.
    pub sequence: Word,
    /// How much of the body is complete.
    pub used: Word,
    pub slot: Word,
    /// The thread that the first event belongs to.
    pub thread: Word,
    pub reserved: [Word; 3],
}

/// Calls that found no row to go in. They are counted here, and not timed.
#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Tally {
    pub count: Word,
    pub failed: Word,
}

/// A gap between calls is a [`Pause`] from this length.
pub const PAUSE_US: u64 = 200_000;

/// A stretch in which no thread was in a timed call. The last of a full table sums all the rest.
#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Pause {
    pub start_ticks: Word,
    pub ticks: Word,
    /// The CPU time that the process used meanwhile.
    pub cpu_ticks: Word,
}

/// Counts every call of a sampled function, in one word. The high 48 bits are the count at which
/// the next sample is due, and the low 16, signed, are how many calls are left until then.
#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(transparent)]
pub struct Cell(Word);

impl Cell {
    #[inline]
    pub fn left(&self) -> i16 {
        self.0.get() as i16
    }

    #[inline]
    pub fn count(&self) -> u64 {
        let word = self.0.get();
        (word >> 16).saturating_add_signed(-i64::from(word as i16))
    }

    #[inline]
    pub fn set(&self, count: u64, left: u16) {
        self.0.set((count + u64::from(left)) << 16 | u64::from(left));
    }
}

pub const CELLS: usize = 1024;
const _: () = assert!(CELLS_USED <= CELLS && size_of::<Slot>() <= BODY_BYTES);

/// What one thread keeps. The slot of a dead thread goes to a new one, and its totals go on.
#[derive(Clone, Debug, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct Slot {
    pub thread: Word,
    /// The start of the first timed CUDA call, or 0.
    pub first_ticks: Word,
    /// The end of the last one.
    pub last_ticks: Word,
    /// The function that the thread is in, plus one; 0 for none.
    pub in_flight: Word,
    pub in_flight_since: Word,
    /// Time in the thread's own console writes.
    pub console_ticks: Word,
    /// Time that it waited for the stream's lock behind another thread's console write.
    pub behind_ticks: Word,
    /// The part of `console_ticks` that went to stderr.
    pub stderr_ticks: Word,
    pub ledger: Ledger,
    pub console: ConsoleTable,
    pub reserved: Word,
    /// For each, outermost calls and then nested ones.
    pub cells: [[Cell; 2]; CELLS],
}
