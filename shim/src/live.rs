//! The few process-wide values that hot paths read. A forked child finds them all zero, so it
//! cannot write into its parent's trace.

use crate::call::captures::Captures;
use crate::gpu::pool::Gpu;
use crate::os;
use cuwhy_format::Word;
use cuwhy_format::layout::{ConsoleTable, Header, MOST_FUNCTIONS, Tally};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

pub type Tallies = [Tally; MOST_FUNCTIONS];

#[repr(C)]
pub struct Live {
    /// All ones once a thread has cells. The code that counts queries masks its pointer with it.
    pub cells_mask: Word,
    /// Grows whenever a handle may have come to mean something else.
    pub epoch: Word,
    pub captures: Captures,
    header: AtomicPtr<Header>,
    tallies: AtomicPtr<Tallies>,
    off: AtomicBool,
    pub born_monotonic_ns: Word,
    /// What descriptors 1 and 2 lead to, and when that was last checked.
    pub console_kinds: [(Word, Word); 2],
    /// Console writes before the first CUDA call, when there is no trace yet.
    pub early_console: ConsoleTable,
    /// The process's CPU time in ticks, and when it was read.
    pub cpu_ticks: Word,
    pub cpu_read_at: Word,
    /// How many streams have been used from another device than their own.
    pub streams_elsewhere: Word,
    pub gpu: Gpu,
}

pub static LIVE: AtomicPtr<Live> = AtomicPtr::new(std::ptr::null_mut());

pub fn create() -> Option<()> {
    let live = os::memory::wiped_on_fork::<Live>()?;
    LIVE.store(live.as_ptr(), Ordering::Release);
    get()?.born_monotonic_ns.set(os::clock::monotonic_ns());
    Some(())
}

#[inline]
pub fn get() -> Option<&'static Live> {
    // SAFETY: the mapping is never removed, and zeros are a valid `Live`.
    unsafe { LIVE.load(Ordering::Acquire).as_ref() }
}

/// For kernels that do not wipe the page themselves.
#[cfg(unix)]
pub fn reset_in_child() {
    let live = LIVE.load(Ordering::Acquire);
    // SAFETY: a forked child has one thread, and zeros are a valid `Live`.
    unsafe {
        if (*live).born_monotonic_ns.get() != 0 {
            live.write_bytes(0, 1);
        }
        (*live).born_monotonic_ns.set(os::clock::monotonic_ns());
    }
}

impl Live {
    /// `None` until the first CUDA call has started a trace.
    #[inline]
    pub fn header(&self) -> Option<&'static Header> {
        // SAFETY: it points into the trace's mapping, which is never removed.
        unsafe { self.header.load(Ordering::Acquire).as_ref() }
    }

    pub fn tallies(&self) -> Option<&'static Tallies> {
        // SAFETY: as above.
        unsafe { self.tallies.load(Ordering::Acquire).as_ref() }
    }

    pub fn publish(&self, header: &'static Header, tallies: &'static Tallies) {
        self.tallies.store(std::ptr::from_ref(tallies).cast_mut(), Ordering::Release);
        self.header.store(std::ptr::from_ref(header).cast_mut(), Ordering::Release);
    }

    #[inline]
    pub fn is_off(&self) -> bool {
        self.off.load(Ordering::Relaxed)
    }

    /// Stops all further changes to shared state, and says so in the trace.
    pub fn turn_off(&self) {
        self.off.store(true, Ordering::Relaxed);
        if let Some(header) = self.header() {
            header.broken.set(1);
        }
    }
}
