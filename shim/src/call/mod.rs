//! The life of one intercepted call. This is the hot path: no lock, allocation or system call,
//! except on the first sight of something.

mod account;
mod allocations;
mod arguments;
pub mod captures;
mod decoder;
mod effects;
#[cfg_attr(not(all(unix, target_arch = "x86_64")), allow(dead_code))]
pub mod express;
mod failures;
pub mod frame;
pub mod gates;
mod gpu_time;
pub mod graphs;
pub mod handles;
mod images;
pub mod labels;
pub mod launches;
mod pending;
mod phases;
mod proc_address;
mod pulse;
mod rows;
mod sampling;
mod shared_effects;
pub mod thread;
mod timeline;
mod work;

use crate::cpu::clock;
use crate::hooks::Hook;
use cuwhy_format::api::status::{INVALID_CONTEXT, SUCCESS};
use cuwhy_format::api::{Kind, Layer, Thing};
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::{Class, RowKey};
use frame::Frame;
use sampling::Reading;
use std::mem::replace;
use thread::Thread;
use work::Work;

/// Starting the driver or a context takes this long; asking for one that exists does not.
const STARTUP_US: u64 = 1000;
/// A sampled call goes on the timeline from this length.
const NOTABLE_QUERY_US: u64 = 20;
/// How a communicator that does not block reports success.
const NCCL_IN_PROGRESS: u32 = 7;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The thread has no slot, or a signal handler has interrupted its recording.
    Tallied,
    /// A trivial query between samples.
    Counted,
    Timed,
    /// The driver call that does a runtime call's work, and shares its clock reads and its record.
    Shared,
    /// One variant of a runtime function has called another, and that is still one call. Or it is
    /// OpenGL's or MPI's, in a process that has not called CUDA.
    Ignored,
    /// A library's call that is timed, while the calls under it count as outermost.
    Transparent,
}

/// What the way in leaves for the way out.
#[derive(Clone, Copy)]
pub struct Entry {
    mode: Mode,
    nested: bool,
    start: u64,
    /// For a transparent call, the time that the thread had spent in calls.
    callers_nested_ticks: u64,
}

impl Entry {
    fn untimed(mode: Mode, nested: bool) -> Self {
        Self { mode, nested, start: 0, callers_nested_ticks: 0 }
    }
}

/// Returns how many stack words the real function is to be given.
#[inline(never)]
pub extern "C" fn enter(frame: &mut Frame) -> usize {
    if shared_effects::apply_to(frame.hook.kind) {
        shared_effects::before(frame);
    }
    let entry = if frame.hook.layer.is_foreign() && !thread::has_trace() {
        Some(Entry::untimed(Mode::Ignored, false))
    } else {
        thread::with_new_or_existing(|thread| thread.enter(frame))
    };
    frame.entry.write(entry.unwrap_or(Entry::untimed(Mode::Tallied, false)));
    frame.words_to_forward()
}

/// Returns the real function's result.
#[inline(never)]
pub extern "C" fn leave(frame: &Frame, result: u64) -> u64 {
    // SAFETY: `enter` wrote it.
    let (entry, hook) = (unsafe { frame.entry.assume_init() }, frame.hook);
    let end = if matches!(entry.mode, Mode::Timed | Mode::Transparent) { clock::now() } else { 0 };
    let status = match (hook.layer, hook.kind, result as u32) {
        (Layer::Gl, ..) => SUCCESS,
        (_, Kind::Collective, NCCL_IN_PROGRESS) => SUCCESS,
        (_, Kind::Create(Thing::Communicator), NCCL_IN_PROGRESS) => SUCCESS,
        (.., status) => status,
    };
    match entry.mode {
        Mode::Ignored => {}
        Mode::Tallied => drop(rows::tally(hook.function, 1, status)),
        _ => drop(thread::with_existing(|thread| thread.leave(entry, end, frame, status))),
    }
    match (hook.kind, hook.layer, status) {
        (Kind::ProcAddress, Layer::Gl, _) => return proc_address::wrap_gl(frame, result),
        (Kind::ProcAddress, Layer::Driver, SUCCESS) => drop(proc_address::wrap_result(frame)),
        (kind, ..) if shared_effects::apply_to(kind) => drop(shared_effects::after(frame, status)),
        _ => {}
    }
    result
}

/// Where the code that counts a query goes when the call has failed.
pub extern "C" fn query_failed(hook: &Hook, status: u32, caller: usize) -> u32 {
    thread::with_existing(|thread| {
        thread.note_failure(hook, status, caller, thread::is_nested(), &Work::NONE)
    });
    status
}

impl Thread {
    #[inline(always)]
    fn enter(&mut self, frame: &Frame) -> Entry {
        let hook = frame.hook;
        self.take_over_from_express(frame.depth());
        let nested = thread::is_nested() && self.outermost.encloses(frame.depth());
        if hook.kind.is_transparent() && !nested {
            let (start, callers_nested_ticks) = (clock::now(), self.account.in_calls());
            return Entry { mode: Mode::Transparent, nested, start, callers_nested_ticks };
        }
        let is_driver_launch = matches!(hook.kind, Kind::Launch(_)) && hook.layer == Layer::Driver;
        if let Some((first, _)) = self.outermost.stashed.take_if(|_| nested && is_driver_launch) {
            // The runtime launches again only to make up for a failure.
            let has_failed = matches!(first.kind, Kind::Launch(_));
            rows::tally(first.function, 1, if has_failed { INVALID_CONTEXT } else { SUCCESS });
            self.outermost.awaits_driver = true;
        }
        let mode = if hook.is_sampled {
            let cell = usize::from(hook.cell + sampling::attribute(frame));
            let cell = &self.slot.cells[cell][usize::from(nested)];
            if sampling::count(cell) { Mode::Timed } else { Mode::Counted }
        } else if nested
            && self.outermost.is_done_by(hook)
            && replace(&mut self.outermost.awaits_driver, false)
        {
            Mode::Shared
        } else if nested
            && self.outermost.frame.is_some()
            && hook.function == self.outermost.function
        {
            Mode::Ignored
        } else {
            Mode::Timed
        };
        if !nested {
            self.begin_outermost(hook, (frame.depth(), std::ptr::from_ref(hook).addr()));
            self.failures.forget_explanation();
        }
        self.prepare(frame);
        if mode == Mode::Timed {
            self.start_timing(frame, nested)
        } else {
            Entry::untimed(mode, nested)
        }
    }

    #[inline(always)]
    fn begin_outermost(&mut self, hook: &Hook, frame: (usize, usize)) {
        self.set_nested(true);
        let (outermost, has_context) = (&mut self.outermost, self.decoder.has_context());
        outermost.frame = Some(frame);
        outermost.kind = hook.kind;
        outermost.function = hook.function;
        outermost.awaits_driver = hook.layer == Layer::Runtime
            && match hook.kind {
                Kind::Launch(_) => true,
                // Without a context, the runtime has far more to do than the driver's call.
                Kind::Copy(_) | Kind::Fill | Kind::Allocate(_) | Kind::Free(_) => has_context,
                Kind::WaitDevice | Kind::WaitStream | Kind::WaitEvent => has_context,
                _ => false,
            };
        outermost.is_startup = false;
        outermost.inner = NO_FUNCTION;
        outermost.work = Work::NONE;
        outermost.stashed = None;
    }

    #[inline(always)]
    fn start_timing(&mut self, frame: &Frame, nested: bool) -> Entry {
        let callers_nested_ticks = replace(&mut self.nested_ticks, 0);
        // A full queue blocks a bracket's events in place of the call, so they are timed with it.
        let start = self.gpu.bracket_began(frame).unwrap_or_else(clock::now);
        if !nested {
            self.account.begin(frame.hook.function, start);
        }
        Entry { mode: Mode::Timed, nested, start, callers_nested_ticks }
    }

    #[inline(always)]
    fn leave(&mut self, entry: Entry, end: u64, frame: &Frame, status: u32) {
        let (hook, is_bracketed) = (frame.hook, self.gpu.bracket_began(frame).is_some());
        let mut work = match hook.layer {
            _ if hook.kind == Kind::Poll => Work::polling(hook, frame.register(0)),
            Layer::Driver => self.close_bracket(
                frame,
                |thread| thread.decode(hook, frame, status),
                status == SUCCESS,
            ),
            _ if entry.nested || entry.mode == Mode::Transparent => Work::NONE,
            _ => self.outermost.work,
        };
        let end = if is_bracketed { clock::now() } else { end };
        self.apply_effects(frame, status, entry.start..end, &mut work);
        let attribute = sampling::attribute(frame);
        self.conclude(entry, end, hook, Outcome { status, work, caller: frame.caller, attribute });
    }

    fn conclude(&mut self, entry: Entry, end: u64, hook: &Hook, outcome: Outcome) {
        let Entry { mode, nested, start, .. } = entry;
        if outcome.status != SUCCESS {
            self.note_failure(hook, outcome.status, outcome.caller, nested, &outcome.work);
        }
        self.set_nested(nested);
        if nested && self.outermost.is_done_by(hook) {
            self.outermost.work = outcome.work;
        }
        match mode {
            Mode::Tallied | Mode::Counted | Mode::Ignored => {}
            Mode::Shared => self.outermost.inner = hook.function,
            Mode::Transparent => {
                let below = self.account.in_calls() - entry.callers_nested_ticks;
                let ticks = end.saturating_sub(start);
                let sample = rows::Sample { ticks, below, bytes: 0, is_trivial: false };
                self.note_span(hook.function, Detail::None, start, sample);
            }
            Mode::Timed => {
                let ticks = end.saturating_sub(start);
                let below = replace(&mut self.nested_ticks, entry.callers_nested_ticks + ticks);
                self.record(hook, &outcome, Timing { nested, start, ticks, below });
            }
        }
        if !nested && self.decoder.has_context() {
            self.express.make_ready(self.slot);
        }
    }

    #[inline(always)]
    fn record(&mut self, hook: &Hook, outcome: &Outcome, timing: Timing) {
        let Outcome { status, ref work, attribute, .. } = *outcome;
        let Timing { nested, start, ticks, below } = timing;
        let starts_up = match hook.kind {
            Kind::Init => true,
            // The runtime or a library loads the driver in its first call, whichever that is.
            _ => {
                matches!(hook.layer, Layer::Runtime | Layer::Library)
                    && self.number == 0
                    && self.account.is_first_call()
            }
        };
        self.outermost.is_startup |= starts_up && ticks >= STARTUP_US * self.scale.microsecond;

        let (class, subject, bytes) = match work.detail {
            _ if status != SUCCESS && !hook.is_sampled => (Class::Call, 0, 0),
            detail if detail != Detail::None => detail.row(),
            _ if matches!(hook.kind, Kind::Launch(_))
                && (!nested || hook.layer == Layer::Driver) =>
            {
                (Class::Launch, 0, 0)
            }
            _ => (Class::Call, attribute.into(), 0),
        };
        let mut key = RowKey::new(class, hook.function, nested, subject);
        key.startup = self.outermost.is_startup;
        if !nested {
            key.inner = self.outermost.inner;
        }
        let cell = usize::from(hook.cell + attribute);
        let reading = if hook.kind == Kind::Poll && !nested {
            // Any poll may be the one that ends a wait, so all are timed.
            sampling::time_next(&self.slot.cells[cell][0]);
            Reading::Single
        } else if hook.is_sampled {
            self.sampler.plan(&self.slot.cells[cell][usize::from(nested)], nested, cell, ticks)
        } else {
            Reading::Single
        };
        let (stands_for, is_trivial) = match reading {
            Reading::Single => (1, false),
            Reading::Trivial(calls) => (calls, true),
            Reading::WarmUp => (0, false),
        };
        if reading != Reading::WarmUp {
            self.rows.add(key, rows::Sample { ticks, below, bytes, is_trivial }, !hook.is_sampled);
        }
        if nested {
            return;
        }

        self.account.end(hook.kind, work, status, key.startup, start + ticks);
        if matches!(hook.kind, Kind::Allocate(_)) && status == SUCCESS {
            self.failures.note_allocation(bytes);
        }
        if !hook.is_sampled || ticks >= NOTABLE_QUERY_US * self.scale.microsecond {
            self.timeline.push(Event {
                start: start.saturating_sub(self.anchor_ticks),
                ticks,
                function: hook.function,
                queue: work.queue,
                detail: match status {
                    SUCCESS if key.startup && work.detail.row().0 == Class::Call => Detail::Startup,
                    SUCCESS => work.detail,
                    _ => Detail::Failed(status),
                },
            });
        }
        self.sites.spend(|| key.pack(), ticks * stands_for, self.number);
    }
}

/// What a call did, read from its arguments and its status.
struct Outcome {
    status: u32,
    work: Work,
    /// The return address, or 0.
    caller: usize,
    attribute: u16,
}

struct Timing {
    nested: bool,
    start: u64,
    ticks: u64,
    /// The part spent in timed calls under this one.
    below: u64,
}
