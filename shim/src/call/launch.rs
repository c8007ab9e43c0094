//! The short way through for a launch that the thread has made before and that succeeds.
//!
//! The driver's hook finds the launch's row before the call. Under a runtime launch it then has
//! nothing left to do, and jumps to the driver; the outermost hook does all the recording.

use super::rows::Sample;
use super::thread::{self, Thread};
use super::work::Work;
use super::{Entry, Mode, arguments};
use crate::cpu::clock;
use crate::cpu::frame::Frame;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Kind, LaunchForm, Layer};
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::{Class, RowKey};

/// Returns whether `leave` has to be called.
pub extern "C" fn enter(frame: &mut Frame) -> bool {
    thread::with_existing(|thread| thread.enter_launch(frame)).flatten().unwrap_or_else(|| {
        super::enter(frame);
        true
    })
}

pub extern "C" fn leave(frame: &Frame, result: u64) -> u64 {
    // SAFETY: `enter` wrote it.
    let entry = unsafe { frame.entry.assume_init() };
    let is_done = entry.mode == Mode::Timed && !entry.nested && result as u32 == SUCCESS && {
        let end = clock::now();
        thread::with_existing(|thread| thread.leave_launch(entry, end)).flatten().is_some()
    };
    if is_done { result } else { super::leave(frame, result) }
}

impl Thread {
    /// `None` leaves the call to the general path.
    #[inline(always)]
    fn enter_launch(&mut self, frame: &mut Frame) -> Option<bool> {
        let (hook, nested) = (frame.hook, thread::is_nested());
        if nested
            && !(self.outermost.awaits_launch
                && hook.layer == Layer::Driver
                && frame.depth() < self.outermost.depth)
        {
            return None;
        }
        let mut known = None;
        if hook.layer == Layer::Driver {
            let Kind::Launch(form) = hook.kind else { return None };
            let context = self.decoder.settled_context()?;
            // SAFETY: only known signatures come here. With a context, the driver would read a
            // configuration too.
            let launched = unsafe { arguments::launch_ahead(frame, form) }?;
            let (function, inner) = if nested {
                (self.outermost.function, hook.function)
            } else {
                (hook.function, NO_FUNCTION)
            };
            let found = self.decoder.known_launch(hook, launched, context)?;
            let key = RowKey { inner, ..RowKey::new(Class::Launch, function, false, found.launch) };
            if found.row_key != key.pack() {
                found.place = Some(self.rows.place_slowly(key)?);
                found.row_key = key.pack();
            }
            known = Some(std::ptr::NonNull::from(found));
        }
        if nested {
            self.outermost.awaits_launch = false;
            self.outermost.inner = hook.function;
        } else {
            self.begin_outermost(frame);
            frame.entry.write(self.start_timing(hook, false));
        }
        self.decoder.ahead = known;
        Some(!nested)
    }

    #[inline(always)]
    fn leave_launch(&mut self, entry: Entry, end: u64) -> Option<()> {
        (!self.outermost.is_startup).then_some(())?;
        let known = self.decoder.take_ahead()?;
        let (start, ticks) = (entry.start, end.saturating_sub(entry.start));
        let detail = Detail::Launched(known.launch);
        let work = Work { detail, stream: Some(known.launched.stream), ..Work::NONE };
        known.place?.add(Sample { ticks, below: self.nested_ticks, bytes: 0, is_trivial: false });
        let (function, queue, key) = (self.outermost.function, known.queue, known.row_key);
        self.set_nested(false);
        self.account.end(Kind::Launch(LaunchForm::Plain), &work, SUCCESS, false, start + ticks);
        self.timeline.push(Event {
            start: start.saturating_sub(self.anchor_ticks),
            ticks,
            function,
            queue,
            detail,
        });
        self.sites.spend(key, ticks, self.number);
        Some(())
    }

    /// Catches up on a driver launch that was jumped to, when the call around it has to take the
    /// general path after all. Its status was not seen, but the runtime passes a failure on.
    #[cold]
    pub(super) fn settle_jumped_launch(&mut self, status: u32) {
        let Some(known) = self.decoder.take_ahead().copied() else { return };
        if self.outermost.inner == NO_FUNCTION {
            return;
        }
        let stream = Some(known.launched.stream);
        self.outermost.work = Work {
            detail: Detail::Launched(known.launch),
            queue: known.queue,
            stream,
            ..Work::NONE
        };
        if status != SUCCESS {
            self.failures.refused = Some((known.launched.handle, Some(known.launched.shape)));
            self.count_status(self.outermost.inner, status, true);
        }
    }
}
