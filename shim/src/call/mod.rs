//! The life of one intercepted call. This is the hot path: no lock, allocation or system call,
//! except on the first sight of something.

mod account;
mod arguments;
mod effects;
mod failures;
pub mod handles;
mod proc_address;
mod rows;
mod sampling;
pub mod thread;
mod timeline;
mod work;

use crate::cpu::clock;
use crate::cpu::frame::Frame;
use crate::hooks::Hook;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Kind, Layer};
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::{Class, RowKey};
use std::mem::{discriminant, replace};
use thread::Thread;
use work::Work;

/// Starting the driver or a context takes this long; asking for one that exists does not.
const STARTUP_US: u64 = 1000;
/// A sampled call goes on the timeline from this length.
const NOTABLE_QUERY_US: u64 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// A trivial query between samples.
    Counted,
    Timed,
    /// A driver launch, which shares the clock reads and the record of the runtime's.
    Shared,
}

#[derive(Clone, Copy)]
struct Entry {
    mode: Mode,
    nested: bool,
    start: u64,
    callers_nested_ticks: u64,
}

/// Every hooked call comes here, except a trivial query between samples.
///
/// The frame has nothing to drop, so a cancellation or an exception unwinds through it.
pub extern "C-unwind" fn dispatch(hook: &Hook, frame: &Frame) -> u64 {
    let entry = enter(hook, frame);
    // SAFETY: the thunk built the frame for this hook.
    let result = unsafe { frame.forward(hook) };
    leave(entry, hook, frame, result as u32);
    result
}

/// Where a query's thunk goes when the call has failed.
pub extern "C" fn query_failed(hook: &Hook, status: u32, caller: usize) -> u32 {
    thread::with_existing(|thread| {
        thread.note_failure(hook, status, caller, thread.is_nested(), &Work::NONE);
    });
    status
}

#[inline(never)]
fn enter(hook: &Hook, frame: &Frame) -> Option<Entry> {
    thread::with_new_or_existing(|thread| thread.enter(hook, frame))
}

#[inline(never)]
fn leave(entry: Option<Entry>, hook: &Hook, frame: &Frame, status: u32) {
    let left = entry.and_then(|entry| {
        let end = if entry.mode == Mode::Timed { clock::now() } else { 0 };
        thread::with_existing(|thread| thread.leave(entry, end, hook, frame, status))
    });
    if left.is_none() {
        rows::tally(hook.function, 1, status);
    }
    if hook.kind == Kind::ProcAddress && status == SUCCESS {
        proc_address::wrap_result(hook, frame);
    }
}

impl Thread {
    #[inline(always)]
    fn enter(&mut self, hook: &Hook, frame: &Frame) -> Entry {
        let nested = self.is_nested() && frame.depth() < self.outermost.depth;
        let is_launch = matches!(hook.kind, Kind::Launch(_));
        let mode = if hook.is_sampled {
            let cell = &self.slot.cells[usize::from(nested)][sampling::cell_of(hook, frame)];
            cell.count.add(1);
            if cell.count.get() > cell.next_sample.get() { Mode::Timed } else { Mode::Counted }
        } else if nested && is_launch && hook.layer == Layer::Driver && self.outermost.awaits_launch
        {
            self.outermost.awaits_launch = false;
            Mode::Shared
        } else {
            Mode::Timed
        };
        self.set_nested(true);
        if !nested {
            let outermost = &mut self.outermost;
            outermost.depth = frame.depth();
            outermost.kind = hook.kind;
            outermost.awaits_launch = is_launch && hook.layer == Layer::Runtime;
            outermost.is_startup = false;
            outermost.inner = NO_FUNCTION;
            outermost.work = Work::NONE;
            self.failures.forget_explanation();
        }
        if mode != Mode::Timed {
            return Entry { mode, nested, start: 0, callers_nested_ticks: 0 };
        }
        let callers_nested_ticks = replace(&mut self.nested_ticks, 0);
        let start = clock::now();
        if !nested {
            self.account.begin(hook.function, start);
        }
        Entry { mode, nested, start, callers_nested_ticks }
    }

    #[inline(always)]
    fn leave(&mut self, entry: Entry, end: u64, hook: &Hook, frame: &Frame, status: u32) {
        let Entry { mode, nested, start, .. } = entry;
        let work = if hook.layer == Layer::Driver {
            self.decode(hook, frame, status)
        } else if nested {
            Work::NONE
        } else {
            self.outermost.work
        };
        if status == SUCCESS {
            self.apply_effects(hook, frame);
        } else {
            self.note_failure(hook, status, frame.caller, nested, &work);
        }
        self.set_nested(nested);
        if nested && discriminant(&hook.kind) == discriminant(&self.outermost.kind) {
            self.outermost.work = work;
        }
        match mode {
            Mode::Counted => {}
            Mode::Shared => self.outermost.inner = hook.function,
            Mode::Timed => {
                let ticks = end.saturating_sub(start);
                let below = replace(&mut self.nested_ticks, entry.callers_nested_ticks + ticks);
                self.record(hook, frame, status, &work, Timing { nested, start, ticks, below });
            }
        }
    }

    #[inline(always)]
    fn record(&mut self, hook: &Hook, frame: &Frame, status: u32, work: &Work, timing: Timing) {
        let Timing { nested, start, ticks, below } = timing;
        let starts_up = match hook.kind {
            Kind::Init => true,
            // The runtime loads the driver in its first call, whichever that is.
            _ => hook.layer == Layer::Runtime && self.number == 0 && self.account.is_first_call(),
        };
        self.outermost.is_startup |= starts_up && ticks >= STARTUP_US * self.scale.microsecond;

        let (class, subject, bytes) = match work.detail {
            _ if status != SUCCESS && !hook.is_sampled => (Class::Call, 0, 0),
            Detail::Launched(launch) => (Class::Launch, launch, 0),
            Detail::Captured(launch) => (Class::Captured, launch, 0),
            Detail::Bytes(direction, bytes) => (Class::Call, direction as u32, bytes),
            _ if matches!(hook.kind, Kind::Launch(_)) => (Class::Launch, 0, 0),
            _ => (Class::Call, frame.register(1) as u32 & u32::from(hook.cell_mask), 0),
        };
        let mut key = RowKey::new(class, hook.function, nested, subject);
        key.startup = self.outermost.is_startup;
        if !nested {
            key.inner = self.outermost.inner;
        }
        let is_trivial = hook.is_sampled && {
            let cell = sampling::cell_of(hook, frame);
            self.sampler.plan(&self.slot.cells[usize::from(nested)][cell], nested, cell, ticks)
        };
        self.rows.add(key, rows::Sample { ticks, below, bytes, is_trivial }, !hook.is_sampled);
        if nested {
            return;
        }

        self.account.end(hook.kind, work, status, key.startup, start + ticks);
        if hook.kind == Kind::Allocate && status == SUCCESS {
            self.failures.note_allocation(bytes);
        }
        if !hook.is_sampled || ticks >= NOTABLE_QUERY_US * self.scale.microsecond {
            self.timeline.push(Event {
                start: start.saturating_sub(self.anchor_ticks),
                ticks,
                function: hook.function,
                queue: work.queue,
                detail: if status == SUCCESS { work.detail } else { Detail::Failed(status) },
            });
        }
        let stands_for = if is_trivial { self.sampler.last_gap } else { 1 };
        self.sites.spend(key, ticks * stands_for, self.number);
    }
}

struct Timing {
    nested: bool,
    start: u64,
    ticks: u64,
    /// The part spent in timed calls under this one.
    below: u64,
}
