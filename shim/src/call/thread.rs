//! What a thread keeps for itself, and the one way to reach it.

use super::account::Account;
use super::arguments::Launched;
use super::decoder::Decoder;
use super::express::{Express, Phase};
use super::failures::Failures;
use super::gates::Gates;
use super::gpu_time::GpuSampler;
use super::phases::Phases;
use super::rows::Rows;
use super::sampling::{Sampler, SiteSampler};
use super::timeline::Timeline;
use super::work::Work;
use crate::cpu::tls;
use crate::hooks::Hook;
use crate::trace::Trace;
use crate::{cold, live};
use cuwhy_format::api::{FunctionId, Kind, Layer};
use cuwhy_format::layout::{Cell, Header, NO_FUNCTION, Slot};
use cuwhy_format::ledger::Scale;
use std::cell::Cell as Flag;
use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{Ordering, compiler_fence};

/// A thread that got no slot asks again after this many calls.
const CALLS_BETWEEN_TRIES: u16 = 16;

/// The thread-local storage. It starts as zeros.
#[repr(C)]
pub struct Local {
    /// The address of the slot's first cell, or of the second inside another call; 0 with no slot.
    pub cells: Flag<usize>,
    pub thread: Flag<*mut Memory>,
    pub locked: Flag<bool>,
    pub locked_for_fork: Flag<bool>,
    pub vforked: Flag<bool>,
    calls_until_try: Flag<u16>,
}

/// The outermost call in progress, and what the calls under it have found out.
pub struct Outermost {
    /// The address and value of a word in its frame. `None` for a query that is only counted.
    pub frame: Option<(usize, usize)>,
    pub kind: Kind,
    pub function: FunctionId,
    /// Whether it is a runtime call that has yet to reach the driver call that shares its record.
    pub awaits_driver: bool,
    pub is_startup: bool,
    pub inner: FunctionId,
    pub work: Work,
    /// A driver launch that the express path has made under it.
    pub stashed: Option<(&'static Hook, Launched)>,
}

/// CUDA's own frames, between a runtime call and the driver calls under it, take less than this.
const DEEPEST_NESTING: usize = 256 << 10;

impl Outermost {
    /// Whether a call under it is the driver's counterpart.
    #[inline(always)]
    pub fn is_done_by(&self, hook: &Hook) -> bool {
        hook.layer == Layer::Driver && discriminant(&hook.kind) == discriminant(&self.kind)
    }

    /// The word at `depth`, seen from a call at `from`.
    pub fn frame_at(depth: usize, from: usize) -> (usize, usize) {
        let is_above = depth.checked_sub(from).is_some_and(|distance| distance < DEEPEST_NESTING);
        // SAFETY: it is a little further up the stack that we are on.
        (depth, if is_above { unsafe { (depth as *const usize).read_volatile() } } else { 0 })
    }

    /// Whether a call at this depth is under it. It is not if `longjmp` has left it behind.
    pub fn encloses(&self, depth: usize) -> bool {
        self.frame.is_none_or(|frame| {
            depth < frame.0 && frame.1 != 0 && Self::frame_at(frame.0, depth) == frame
        })
    }
}

/// In a forked child this is all zeros.
#[repr(C)]
pub struct Memory {
    /// Apart from the rest, because it is used without borrowing that.
    pub express: Express,
    pub thread: Thread,
    pub gates: Gates,
}

/// What a launch needs comes first.
#[repr(C)]
pub struct Thread {
    pub slot: &'static Slot,
    pub anchor_ticks: u64,
    pub sites: SiteSampler,
    pub timeline: Timeline,
    pub account: Account,
    pub decoder: Decoder,
    pub express: &'static Express,
    pub number: u32,
    pub scale: Scale,
    /// The time of the timed calls under the current one.
    pub nested_ticks: u64,
    pub outermost: Outermost,
    pub rows: Rows,
    pub failures: Failures,
    pub gpu: GpuSampler,
    pub sampler: Sampler,
    pub phases: Phases,
}

impl Thread {
    pub fn new(
        slot: &'static Slot,
        express: &'static Express,
        gates: &'static Gates,
        number: u32,
        header: &'static Header,
        live: &'static live::Live,
    ) -> Self {
        let scale = Scale { microsecond: header.clock.ticks_per_second.get() / 1_000_000 };
        let seed = header.id.get() ^ u64::from(number);
        Self {
            slot,
            express,
            number,
            anchor_ticks: header.clock.ticks.get(),
            scale,
            nested_ticks: 0,
            outermost: Outermost {
                frame: None,
                kind: Kind::Other,
                function: NO_FUNCTION,
                awaits_driver: false,
                is_startup: false,
                inner: NO_FUNCTION,
                work: Work::NONE,
                stashed: None,
            },
            rows: Rows::new(number),
            timeline: Timeline::new(header, number),
            sites: SiteSampler::new(seed, scale),
            account: Account::new(slot, number, scale),
            decoder: Decoder::new(live),
            failures: Failures::default(),
            gpu: GpuSampler::new(gates, seed.rotate_left(21)),
            phases: Phases::default(),
            sampler: Sampler::new(!seed, scale),
        }
    }

    /// Hands the slot to a new thread.
    pub fn adopt(&mut self, id: u64) {
        self.slot.in_flight.set(0);
        self.slot.thread.set(id);
        self.express.phase.set(Phase::Off);
        self.express.is_borrowed.set(false);
        self.set_nested(false);
        self.timeline.adopt(id);
        self.account.adopt();
        self.phases.depth = 0;
        self.decoder.forget_context();
    }

    #[inline]
    pub fn set_nested(&mut self, nested: bool) {
        let first = &self.slot.cells[0][usize::from(nested)];
        tls::local().cells.set(std::ptr::from_ref(first).expose_provenance());
        if !nested {
            self.outermost.frame = None;
        }
    }
}

#[inline(always)]
pub fn is_nested() -> bool {
    const _: () = assert!(std::mem::offset_of!(Slot, cells) % size_of::<[Cell; 2]>() == 0);
    tls::local().cells.get() & size_of::<Cell>() != 0
}

#[inline(always)]
pub fn mark_outermost() {
    let cells = &tls::local().cells;
    // A whole word and not one byte of it, so that the next query's load is served from this store.
    // SAFETY: it is this thread's own.
    unsafe { cells.as_ptr().write_volatile(cells.get() & !size_of::<Cell>()) };
}

#[inline(always)]
fn is_live(memory: *mut Memory) -> bool {
    // SAFETY: a thread's memory is never unmapped, though a fork may have wiped it.
    !memory.is_null() && unsafe { (&raw const (*memory).thread.slot).cast::<usize>().read() != 0 }
}

#[inline(always)]
pub fn with_existing<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    let memory = tls::local().thread.get();
    // SAFETY: as checked.
    is_live(memory).then(|| unsafe { borrow(memory, work) })?
}

/// # Safety
/// The memory must be the calling thread's, and live.
#[inline(always)]
pub unsafe fn borrow<R>(thread: *mut Memory, work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    // SAFETY: it is this thread's, and that part is only ever shared.
    let is_borrowed = unsafe { &(*thread).express.is_borrowed };
    if is_borrowed.replace(true) {
        return None;
    }
    compiler_fence(Ordering::SeqCst);
    // SAFETY: it is this thread's, and the flag makes this the only reference.
    let Ok(result) = catch_unwind(AssertUnwindSafe(|| work(unsafe { &mut (*thread).thread })))
    else {
        // It stays borrowed, so nothing uses it again.
        live::get()?.turn_off();
        return None;
    };
    compiler_fence(Ordering::SeqCst);
    is_borrowed.set(false);
    Some(result)
}

/// Starts the trace too, if this is the process's first call.
#[inline(always)]
pub fn with_new_or_existing<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    if !is_live(tls::local().thread.get()) {
        admit();
    }
    with_existing(work)
}

#[cold]
#[inline(never)]
fn admit() {
    let local = tls::local();
    if let Some(left) = local.calls_until_try.get().checked_sub(1) {
        return local.calls_until_try.set(left);
    }
    if cold::with(|shared| give_slot(shared.start_trace()?)).is_none() {
        local.calls_until_try.set(CALLS_BETWEEN_TRIES);
    }
}

pub fn has_trace() -> bool {
    live::get().is_some_and(|live| live.header().is_some())
}

pub fn admit_if_free() {
    if !is_live(tls::local().thread.get()) && has_trace() {
        cold::if_free(give_slot);
    }
}

fn give_slot(trace: &mut Trace) -> Option<()> {
    tls::local().thread.set(trace.admit_thread()?.as_ptr());
    live::get()?.cells_mask.set(u64::MAX);
    Some(())
}
