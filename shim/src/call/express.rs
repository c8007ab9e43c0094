//! The short way through for launches, and for the copies and fills that never wait. They run
//! with cold caches, so each cache line counts.
//!
//! The outermost hook reads the clock. The driver's hook puts the launch's arguments aside and,
//! under a runtime launch, simply jumps to the driver. If nothing else happened, the launch
//! succeeded and the thread has made it before, `finish` records it from the thread's cache.
//! Anything else is handed over to the general path, at whatever point it turns up.

use super::arguments::Launched;
use super::launches::Signature;
use super::thread::{self, Memory, Outermost, Thread};
use super::work::{Work, actual_stream};
use super::{Entry, Mode, Outcome, gates};
use crate::cpu::{self, clock};
use crate::hooks::{self, Hook};
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Direction, FUNCTIONS, Kind, LaunchForm, Layer, Size, Variant};
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::Slot;
use cuwhy_format::ledger::Activity;
use std::cell::{Cell, UnsafeCell};

/// The first hooks are express ones. Index `n` is in bank `n % BANKS`, which fixes its signature.
pub const BANKS: usize = 7;
pub const BANK_HOOKS: usize = 48;

/// The bank for the hook's signature, if there is one.
pub fn bank(hook: &Hook) -> Option<usize> {
    cpu::HAS_EXPRESS.then_some(())?;
    let is_async = FUNCTIONS.get(usize::from(hook.function))?.name.ends_with("Async");
    match (hook.layer, hook.kind, hook.stack_words) {
        (Layer::Runtime, Kind::Launch(LaunchForm::Config | LaunchForm::Graph), 0) => Some(0),
        (Layer::Runtime, Kind::Copy(_) | Kind::Fill, 0) if is_async => Some(6),
        (Layer::Runtime, Kind::Launch(LaunchForm::Plain), 2) => Some(1),
        _ if hook.variant.is_none() => None,
        (Layer::Driver, Kind::Launch(LaunchForm::Plain), 5) => Some(2),
        (Layer::Driver, Kind::Launch(LaunchForm::Config), 0) => Some(3),
        (Layer::Driver, Kind::Launch(LaunchForm::Graph), 0) => Some(4),
        _ => transfer(hook).map(|_| 5),
    }
}

/// The direction and element size of a copy or fill that takes a count third and a stream fourth.
pub fn transfer(hook: &Hook) -> Option<(Direction, u8)> {
    let Variant { stream: Some(3), size: Size::Count(2, element), .. } = *hook.variant? else {
        return None;
    };
    match hook.kind {
        Kind::Copy(direction @ (Direction::ToDevice | Direction::OnDevice)) => {
            Some((direction, element))
        }
        Kind::Fill => Some((Direction::Unknown, element)),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    /// Launches take the general path.
    Off = 0,
    Ready,
    /// In a runtime launch that has not reached the driver.
    Awaiting,
    /// In a launch whose arguments have been put aside.
    Stashed,
}

/// What the hooks read and write. Zeros are valid, and mean `Off`.
#[repr(C)]
pub struct Express {
    pub signature: UnsafeCell<Signature>,
    pub phase: Cell<Phase>,
    /// Set while the `Thread` is borrowed, which keeps a signal handler out of it.
    pub is_borrowed: Cell<bool>,
    /// Where the gate says that the thread's cache has the launch.
    pub known: Cell<u16>,
    /// Where that cache was lately, so that the hook can have the entry fetched during the real call.
    pub cache: Cell<usize>,
    pub slot: Cell<Option<&'static Slot>>,
    pub depth: Cell<usize>,
    pub count: Cell<u64>,
    pub source: Cell<u64>,
}

impl Express {
    pub fn make_ready(&self, slot: &'static Slot) {
        if cpu::HAS_EXPRESS && clock::is_counter() {
            self.slot.set(Some(slot));
            self.phase.set(Phase::Ready);
        }
    }

    #[inline(always)]
    pub fn stashed(&self) -> &Signature {
        // SAFETY: only a hook writes it, before it stashes. It is read after that, or with the path off.
        unsafe { &*self.signature.get() }
    }

    pub fn launched(&self) -> Launched {
        self.stashed().launched()
    }

    /// The outermost, and the driver's.
    pub fn hooks(&self) -> [&'static Hook; 2] {
        self.stashed().hooks.map(|index| hooks::get(index.into()))
    }
}

/// The outermost hook jumps here with the real function's status, its thread's memory and the time.
pub unsafe extern "C" fn finish(status: u32, memory: *mut Memory, end: u64) -> u32 {
    // SAFETY: the memory is this thread's, and a fork has not wiped it if the phase is set.
    let is_recorded = unsafe {
        let express = &(*memory).express;
        status == SUCCESS
            && express.phase.get() == Phase::Stashed
            && thread::borrow(memory, |thread| thread.record_known::<true>(express, end))
                == Some(Some(()))
    };
    if is_recorded { SUCCESS } else { finish_slowly(status, end) }
}

#[cold]
#[inline(never)]
extern "C" fn finish_slowly(status: u32, end: u64) -> u32 {
    thread::with_existing(|thread| {
        if status == SUCCESS && thread.record_unusual(end).is_some() {
            return;
        }
        thread.take_over_from_express(thread.express.depth.get());
        let [hook, _] = thread.express.hooks();
        let work = thread.settle_stashed(hook, status).unwrap_or(thread.outermost.work);
        let start = thread.slot.in_flight_since.get();
        let entry = Entry { mode: Mode::Timed, nested: false, start, callers_nested_ticks: 0 };
        thread.conclude(entry, end, hook, Outcome { status, work, caller: 0, attribute: 0 });
    });
    // Hidden, so that `finish` jumps here and keeps nothing for after.
    std::hint::black_box(status)
}

impl Thread {
    /// For a launch that has to be searched for, or that does more than go on with a streak.
    fn record_unusual(&mut self, end: u64) -> Option<()> {
        let express = self.express;
        (express.phase.get() == Phase::Stashed).then_some(())?;
        if self.decoder.recent_launch(express).is_none() {
            let known = self.decoder.promote(express, &self.rows)?;
            self.gpu.gates[gates::index(express.launched())].known.set(known);
            express.known.set(known);
            express.cache.set(self.decoder.launches.address());
        }
        self.record_known::<false>(express, end)
    }

    /// With `IF_USUAL` it refuses whatever would take a call, and so compiles to a straight line.
    #[inline(always)]
    fn record_known<const IF_USUAL: bool>(&mut self, express: &Express, end: u64) -> Option<()> {
        let (known, shortcut) = self.decoder.recent_launch(express)?;
        let (start, queue) = (self.slot.in_flight_since.get(), known.queue);
        let ticks = end.checked_sub(start)?;
        let is_streak = self.account.is_streak(queue, end);
        if IF_USUAL && !(is_streak && self.timeline.has_room() && !self.sites.is_due(ticks)) {
            return None;
        }
        let place = shortcut.place;
        place.add_time(ticks);
        let (activity, detail) = match known.transfer {
            None => (Activity::Launch, Detail::Launched(known.launch)),
            Some((direction, element)) => {
                std::hint::cold_path();
                let bytes = express.count.get().wrapping_mul(element.into());
                place.add_bytes(bytes);
                (Activity::Copy, Detail::Bytes(direction, bytes))
            }
        };
        if is_streak {
            self.account.continue_streak(activity, start, end);
        }
        self.sites.spend(|| place.key(), ticks, self.number);
        let start = start.wrapping_sub(self.anchor_ticks);
        let event = Event { start, ticks, function: shortcut.function, queue, detail };
        self.timeline.push_briefly(event, shortcut.brief);
        if !is_streak {
            self.start_streak(queue, end);
        }
        express.phase.set(Phase::Ready);
        thread::mark_outermost();
        Some(())
    }

    fn start_streak(&mut self, queue: u16, end: u64) {
        let [_, inner] = self.express.hooks();
        let stream = Some(actual_stream(inner, self.express.launched().stream));
        self.account.end_express(
            inner.kind,
            &Work { queue, stream, is_async: true, ..Work::NONE },
            end,
        );
    }

    /// Makes the general path's state say what the express path has done so far in this call.
    pub(super) fn take_over_from_express(&mut self, depth: usize) {
        let express = self.express;
        let phase = express.phase.replace(Phase::Off);
        if matches!(phase, Phase::Awaiting | Phase::Stashed) {
            let outer = hooks::get(express.stashed().hooks[0].into());
            self.begin_outermost(outer, Outermost::frame_at(express.depth.get(), depth));
            self.outermost.awaits_driver &= phase == Phase::Awaiting;
            self.outermost.stashed =
                (phase == Phase::Stashed).then(|| (express.hooks()[1], express.launched()));
            self.nested_ticks = 0;
            self.account.begin(outer.function, self.slot.in_flight_since.get());
        }
    }
}
