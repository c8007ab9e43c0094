//! The short way through for launches. They run with cold caches, so each instruction counts.
//!
//! The outermost hook reads the clock. The driver's hook puts the launch's arguments aside and,
//! under a runtime launch, simply jumps to the driver. If nothing else happened, the launch
//! succeeded and the thread has made it before, `finish` records it from the thread's cache.
//! Anything else is handed over to the general path, at whatever point it turns up.

use super::arguments::{Config, Launched};
use super::launches::LaunchKey;
use super::thread::{self, Thread};
use super::{Entry, Mode};
use crate::cpu::{clock, thunks};
use crate::hooks::{self, Hook};
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Kind, LaunchForm, Layer};
use cuwhy_format::definition::Shape;
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::Slot;
use std::cell::Cell;
use std::mem::transmute;

/// The first hooks are in banks, one for each signature here.
pub const BANKS: usize = 5;
pub const BANK_HOOKS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    /// Launches take the general path.
    Off = 0,
    Ready,
    /// In a runtime launch that has not reached the driver.
    Awaiting,
    /// In a launch whose arguments are in `stash`.
    Stashed,
}

/// A thread's express state. Zeros are valid, and mean `Off`.
#[repr(C)]
pub struct Express {
    pub phase: Cell<Phase>,
    slot: Cell<Option<&'static Slot>>,
    outer: Cell<Option<&'static Hook>>,
    inner: Cell<Option<&'static Hook>>,
    depth: Cell<usize>,
    stash: Cell<LaunchKey>,
}

impl Express {
    pub fn make_ready(&self, slot: &'static Slot) {
        self.slot.set(Some(slot));
        self.phase.set(Phase::Ready);
    }

    pub fn stashed(&self) -> LaunchKey {
        self.stash.get()
    }

    #[inline(always)]
    fn begin(&self, hook: &'static Hook) -> u64 {
        let start = clock::now();
        self.outer.set(Some(hook));
        self.depth.set(crate::cpu::stack_pointer());
        thread::mark_nested();
        if let Some(slot) = self.slot.get() {
            slot.in_flight_since.set(start);
            slot.in_flight.set(u64::from(hook.function) + 1);
        }
        start
    }
}

#[inline(always)]
fn runtime(index: usize, call: impl Fn(usize) -> u32) -> u32 {
    let Some(express) = thread::express().filter(|express| express.phase.get() == Phase::Ready)
    else {
        return call(thunks::address(index));
    };
    let hook = hooks::get(index);
    express.phase.set(Phase::Awaiting);
    let start = express.begin(hook);
    finish(call(hook.real), start, hook)
}

/// Where a driver launch goes next: to the driver, to `outermost`, or to the general path. The
/// caller jumps there, and so leaves no frame under a runtime launch.
#[inline(always)]
fn driver(index: usize, launched: impl Fn() -> Option<Launched>, outermost: *const ()) -> usize {
    let is_open =
        |express: &&Express| matches!(express.phase.get(), Phase::Ready | Phase::Awaiting);
    let Some((express, launched)) =
        thread::express().filter(is_open).and_then(|express| Some((express, launched()?)))
    else {
        return thunks::address(index);
    };
    let hook = hooks::get(index);
    express.stash.set(LaunchKey::new(launched));
    express.inner.set(Some(hook));
    if express.phase.replace(Phase::Stashed) == Phase::Awaiting {
        hook.real
    } else {
        outermost.addr()
    }
}

/// A driver launch with no runtime launch above it, once `driver` has stashed it.
#[inline(always)]
fn alone(index: usize, call: impl Fn(usize) -> u32) -> u32 {
    let hook = hooks::get(index);
    let start = thread::express().map_or(0, |express| express.begin(hook));
    finish(call(hook.real), start, hook)
}

#[inline(never)]
extern "C" fn finish(status: u32, start: u64, hook: &'static Hook) -> u32 {
    let end = clock::now();
    let is_recorded = status == SUCCESS
        && thread::with_existing(|thread| thread.record_known(start, end, hook))
            .flatten()
            .is_some();
    if is_recorded { status } else { finish_slowly(status, start, hook, end) }
}

#[cold]
#[inline(never)]
extern "C" fn finish_slowly(status: u32, start: u64, hook: &'static Hook, end: u64) -> u32 {
    thread::with_existing(|thread| {
        thread.take_over_from_express();
        let work = thread.settle_stashed(hook, status).unwrap_or(thread.outermost.work);
        let entry = Entry { mode: Mode::Timed, nested: false, start, callers_nested_ticks: 0 };
        thread.conclude(entry, end, hook, super::Outcome { status, work, caller: 0, attribute: 0 });
    });
    status
}

impl Thread {
    #[inline(always)]
    fn record_known(&mut self, start: u64, end: u64, hook: &'static Hook) -> Option<()> {
        let express = self.express;
        (express.phase.get() == Phase::Stashed).then_some(())?;
        let known = self.decoder.recent_launch(
            &express.stash.get(),
            [hook, express.inner.get()?],
            &self.rows,
        )?;
        let ticks = end.saturating_sub(start);
        known.place?.add_time(ticks);
        let (detail, queue) = (Detail::Launched(known.launch), known.queue);
        let (stream, row_key) = (known.stream, known.row_key);
        express.phase.set(Phase::Ready);
        thread::mark_outermost();
        self.account.end_launch(stream, start, start + ticks);
        self.timeline.push(Event {
            start: start.wrapping_sub(self.anchor_ticks),
            ticks,
            function: hook.function,
            queue,
            detail,
        });
        self.sites.spend(row_key, ticks, self.number);
        Some(())
    }

    /// Makes the general path's state say what the express path has done so far in this call.
    pub(super) fn take_over_from_express(&mut self) {
        let express = self.express;
        let phase = express.phase.replace(Phase::Off);
        if let (Phase::Awaiting | Phase::Stashed, Some(outer)) = (phase, express.outer.get()) {
            self.begin_outermost(outer, express.depth.get());
            self.outermost.awaits_launch = phase == Phase::Awaiting;
            self.outermost.stashed = express
                .inner
                .get()
                .filter(|_| phase == Phase::Stashed)
                .map(|inner| (inner, express.stash.get().launched()));
            self.nested_ticks = 0;
            self.account.begin(outer.function, self.slot.in_flight_since.get());
        }
    }
}

macro_rules! signatures {
    ($($name:ident($($argument:ident),*) = |$call:ident| $body:expr;)*) => { $(
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C-unwind" fn $name<const INDEX: usize>($($argument: u64),*) -> u32 {
            type Function = unsafe extern "C-unwind" fn($($argument: u64),*) -> u32;
            // SAFETY: every target has this signature.
            let $call = move |target| unsafe { transmute::<usize, Function>(target)($($argument),*) };
            $body
        }
    )* };
}

signatures! {
    short_runtime(a, b, c) = |call| runtime(INDEX, call);
    long_runtime(a, b, c, d, e, f, g, h) = |call| runtime(INDEX, call);
    short_alone(a, b, c, d) = |call| alone(INDEX, call);
    long_alone(a, b, c, d, e, f, g, h, i, j, k) = |call| alone(INDEX, call);

    plain(handle, x, y, z, width, height, depth, shared, stream, parameters, extra) = |call| {
        let [grid, block] = [[x, y, z], [width, height, depth]].map(|size| size.map(|n| n as u32));
        let shape = Shape { grid, block, dynamic_shared_bytes: shared as u32 };
        call(driver(INDEX, || Some(Launched { handle, shape, stream }), long_alone::<INDEX> as _))
    };
    configured(config, handle, parameters, extra) = |call| {
        // SAFETY: the thread has a context and names a kernel, so the driver would read it too.
        let read = || unsafe { (config as *const Config).read_unaligned() }.of(handle);
        call(driver(INDEX, || (handle != 0 && config != 0).then(read), short_alone::<INDEX> as _))
    };
    graph(handle, stream) = |call| {
        let launched = || Some(Launched { handle, shape: Shape::default(), stream });
        call(driver(INDEX, launched, short_alone::<INDEX> as _))
    };
}

/// The function that stands in for the hook at this index, which is in a bank.
pub fn address(index: usize) -> usize {
    macro_rules! banks {
        ($($bank:literal $name:ident),*) => { [$(banks!($bank $name: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
        ($bank:literal $name:ident: $($hook:literal)*) => {
            [$($name::<{ $bank * BANK_HOOKS + $hook }> as *const ()),*]
        };
    }
    let banks: [[_; BANK_HOOKS]; BANKS] =
        banks!(0 short_runtime, 1 long_runtime, 2 plain, 3 configured, 4 graph);
    banks.as_flattened()[index].addr()
}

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
