//! The short way through for launches. They run with cold caches, so each cache line counts.
//!
//! The outermost hook reads the clock. The driver's hook puts the launch's arguments aside and,
//! under a runtime launch, simply jumps to the driver. If nothing else happened, the launch
//! succeeded and the thread has made it before, `finish` records it from the thread's cache.
//! Anything else is handed over to the general path, at whatever point it turns up.

use super::arguments::{Config, Launched};
use super::launches::Signature;
use super::thread::{self, Memory, Thread};
use super::{Entry, Mode, Outcome};
use crate::cpu::clock;
use crate::hooks::{self, Hook};
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Kind, LaunchForm, Layer};
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::Slot;
use std::cell::Cell;

/// The first hooks are express ones. Index `n` is in bank `n % BANKS`, which fixes its signature.
pub const BANKS: usize = 5;
pub const BANK_HOOKS: usize = 32;

/// The bank for the hook's signature, if there is one.
pub fn bank(hook: &Hook) -> Option<usize> {
    let Kind::Launch(form) = hook.kind else { return None };
    match (hook.layer, form, hook.stack_words) {
        (Layer::Runtime, LaunchForm::Config | LaunchForm::Graph, 0) => Some(0),
        (Layer::Runtime, LaunchForm::Plain, 2) => Some(1),
        _ if hook.variant.is_none() => None,
        (Layer::Driver, LaunchForm::Plain, 5) => Some(2),
        (Layer::Driver, LaunchForm::Config, 0) => Some(3),
        (Layer::Driver, LaunchForm::Graph, 0) => Some(4),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    /// Launches take the general path.
    Off = 0,
    Ready = 1,
    /// In a runtime launch that has not reached the driver.
    Awaiting = 2,
    /// In a launch whose arguments have been put aside.
    Stashed = 4,
}

/// What the hooks write. Zeros are valid, and mean `Off`.
#[repr(C)]
pub struct Express {
    pub phase: Cell<Phase>,
    /// The indices of the outermost hook and of the driver's, which may be the same.
    pub outer: Cell<u16>,
    pub inner: Cell<u16>,
    pub handle: Cell<u64>,
    pub config: Cell<Config>,
    pub slot: Cell<Option<&'static Slot>>,
    pub depth: Cell<usize>,
}

impl Express {
    pub fn make_ready(&self, slot: &'static Slot) {
        if clock::is_counter() {
            self.slot.set(Some(slot));
            self.phase.set(Phase::Ready);
        }
    }

    #[inline(always)]
    pub fn launched(&self) -> Launched {
        self.config.get().of(self.handle.get())
    }

    #[inline(always)]
    pub fn signature(&self, queue_of_context: u16) -> Signature {
        let [outer, inner] = [self.outer.get(), self.inner.get()].map(u64::from);
        Signature::new(&self.launched(), outer | inner << 16 | u64::from(queue_of_context) << 32)
    }

    pub fn hooks(&self) -> [&'static Hook; 2] {
        [self.outer.get(), self.inner.get()].map(|index| hooks::get(index.into()))
    }
}

/// The outermost hook jumps here with the real function's status, and its thread's memory.
#[unsafe(link_section = ".text.cuwhy_finish")]
pub unsafe extern "C" fn finish(status: u32, memory: *mut Memory) -> u32 {
    let end = clock::counter();
    // SAFETY: the memory is this thread's, and a fork has not wiped it if the phase is set.
    let is_recorded = unsafe {
        let express = &(*memory).express;
        status == SUCCESS
            && express.phase.get() == Phase::Stashed
            && thread::borrow(memory, |thread| thread.record_known(express, end)) == Some(Some(()))
    };
    if is_recorded { SUCCESS } else { finish_slowly(status, end) }
}

#[cold]
#[inline(never)]
extern "C" fn finish_slowly(status: u32, end: u64) -> u32 {
    thread::with_existing(|thread| {
        let is_promoted =
            status == SUCCESS && thread.decoder.promote(thread.express, &thread.rows).is_some();
        if is_promoted && thread.record_known(thread.express, end).is_some() {
            return;
        }
        thread.take_over_from_express();
        let [hook, _] = thread.express.hooks();
        let work = thread.settle_stashed(hook, status).unwrap_or(thread.outermost.work);
        let start = thread.slot.in_flight_since.get();
        let entry = Entry { mode: Mode::Timed, nested: false, start, callers_nested_ticks: 0 };
        thread.conclude(entry, end, hook, Outcome { status, work, caller: 0, attribute: 0 });
    });
    status
}

impl Thread {
    #[inline(always)]
    fn record_known(&mut self, express: &Express, end: u64) -> Option<()> {
        let slot = self.slot;
        let known = self.decoder.recent_launch(express)?;
        let (place, detail, queue) = (known.place?, Detail::Launched(known.launch), known.queue);
        let (start, function) = (slot.in_flight_since.get(), (slot.in_flight.get() - 1) as u16);
        let ticks = end.checked_sub(start)?;
        place.add_time(ticks);
        express.phase.set(Phase::Ready);
        thread::mark_outermost();
        self.timeline.push(Event {
            start: start.wrapping_sub(self.anchor_ticks),
            ticks,
            function,
            queue,
            detail,
        });
        if !self.account.continue_streak(queue, start, end) {
            self.start_streak(queue, end);
        }
        self.sites.spend(|| place.key(), ticks, self.number);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn start_streak(&mut self, queue: u16, end: u64) {
        let [_, inner] = self.express.hooks();
        self.account.end_launch(
            queue,
            super::work::actual_stream(inner, self.express.launched().stream),
            end,
        );
    }

    /// Makes the general path's state say what the express path has done so far in this call.
    pub(super) fn take_over_from_express(&mut self) {
        let express = self.express;
        let phase = express.phase.replace(Phase::Off);
        if matches!(phase, Phase::Awaiting | Phase::Stashed) {
            let outer = hooks::get(express.outer.get().into());
            self.begin_outermost(outer, express.depth.get());
            self.outermost.awaits_launch = phase == Phase::Awaiting;
            self.outermost.stashed =
                (phase == Phase::Stashed).then(|| (express.hooks()[1], express.launched()));
            self.nested_ticks = 0;
            self.account.begin(outer.function, self.slot.in_flight_since.get());
        }
    }
}
