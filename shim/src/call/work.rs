//! Turns a driver call's arguments into the work that it stands for: which kernel, on which
//! queue, how many bytes. The runtime's calls are never decoded; they take this from the driver's.

use super::arguments::{self, Extent, Launched};
use super::express;
use super::frame::Frame;
use super::thread::Thread;
use crate::driver::{LEGACY_STREAM, PER_THREAD_STREAM};
use crate::hooks::Hook;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Direction, Kind, LaunchForm, Layer, Variant};
use cuwhy_format::event::Detail;
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::{Class, RowKey};

#[derive(Clone, Copy)]
pub struct Work {
    pub detail: Detail,
    pub queue: u16,
    pub is_async: bool,
    pub stream: Option<u64>,
    /// The event that is recorded or waited for; the stream or event that is polled.
    pub event: u64,
}

impl Work {
    /// Both layers take the same handle first.
    pub fn polling(hook: &Hook, handle: u64) -> Self {
        Self { event: actual_stream(hook, handle), ..Self::NONE }
    }

    pub const NONE: Self =
        Self { detail: Detail::None, queue: 0, is_async: false, stream: None, event: 0 };
}

#[inline(always)]
pub fn actual_stream(hook: &Hook, stream: u64) -> u64 {
    match stream {
        0 if hook.per_thread => PER_THREAD_STREAM,
        0 => LEGACY_STREAM,
        stream => stream,
    }
}

impl Thread {
    #[inline(always)]
    pub(super) fn decode(&mut self, hook: &Hook, frame: &Frame, status: u32) -> Work {
        match (hook.kind, hook.variant) {
            (Kind::Launch(form), Some(variant)) if status == SUCCESS => {
                // SAFETY: the signature is known, and the driver has accepted the arguments.
                let launched = unsafe { arguments::launch(frame, variant, form, 0) };
                let work = self.launch_work(hook, launched, form);
                if form == LaunchForm::MultiDevice {
                    self.count_further_launches(frame, variant);
                }
                work
            }
            (_, Some(variant)) if !hook.is_sampled => {
                self.decode_other(hook, frame, variant, status)
            }
            _ => Work::NONE,
        }
    }

    fn launch_work(&mut self, hook: &Hook, mut launched: Launched, form: LaunchForm) -> Work {
        launched.stream = actual_stream(hook, launched.stream);
        let (launch, queue) = self.decoder.launch(launched, form);
        let detail = if self.decoder.is_captured(launched.stream) {
            Detail::Captured
        } else {
            Detail::Launched
        };
        Work {
            detail: detail(launch),
            queue,
            is_async: true,
            stream: Some(launched.stream),
            event: 0,
        }
    }

    /// Catches up on a driver launch that the express path made. Under a runtime launch its status
    /// was not seen, but the runtime passes a failure on.
    pub(super) fn settle_stashed(&mut self, outer: &Hook, status: u32) -> Option<Work> {
        let (inner, launched) = self.outermost.stashed.take()?;
        let is_nested = outer.layer != Layer::Driver;
        if is_nested {
            self.outermost.inner = inner.function;
        }
        if is_nested && status != SUCCESS {
            self.count_status(inner.function, status, true);
        }
        Some(match inner.kind {
            Kind::Launch(form) if status == SUCCESS => self.launch_work(inner, launched, form),
            Kind::Launch(form) => {
                self.failures.refused =
                    (form != LaunchForm::Graph).then_some((launched.handle, Some(launched.shape)));
                Work::NONE
            }
            _ => {
                let bytes =
                    self.express.count.get().saturating_mul(express::transfer(inner)?.1.into());
                let extent =
                    Extent { bytes, direction: None, ends: Some([0, self.express.source.get()]) };
                self.other_work(inner, Some(launched.stream), Some(extent), status == SUCCESS)
            }
        })
    }

    #[cold]
    fn count_further_launches(&mut self, frame: &Frame, variant: &Variant) {
        for index in 1..frame.register(1) as u32 as usize {
            // SAFETY: the driver has accepted an array of that length.
            let launched =
                unsafe { arguments::launch(frame, variant, LaunchForm::MultiDevice, index) };
            let (launch, _) = self.decoder.launch(launched, LaunchForm::MultiDevice);
            self.rows
                .row(RowKey::new(Class::Launch, NO_FUNCTION, true, launch))
                .inspect(|row| row.count.add(1));
        }
    }

    #[inline(never)]
    fn decode_other(&mut self, hook: &Hook, frame: &Frame, variant: &Variant, status: u32) -> Work {
        let accepted = status == SUCCESS;
        // SAFETY: the signature is known.
        let (named, size) = unsafe {
            (arguments::stream(frame, variant), arguments::extent(frame, variant.size, accepted))
        };
        let mut work = self.other_work(hook, named, size, accepted);
        match hook.kind {
            Kind::Launch(form) => {
                self.failures.refused = arguments::refused_launch(frame, variant, form)
            }
            Kind::RecordEvent | Kind::WaitEvent => work.event = frame.register(0),
            _ => {}
        }
        work
    }

    fn other_work(
        &mut self,
        hook: &Hook,
        named: Option<u64>,
        size: Option<Extent>,
        accepted: bool,
    ) -> Work {
        let stream = actual_stream(hook, named.unwrap_or(0));
        let mut work = Work { is_async: named.is_some(), stream: Some(stream), ..Work::NONE };
        if let Some(size) = size {
            work.detail = match hook.kind {
                Kind::Copy(direction) => size.as_copy(direction, accepted),
                _ => Detail::Bytes(Direction::Unknown, size.bytes),
            };
        }
        let has_queue = matches!(
            hook.kind,
            Kind::Copy(_)
                | Kind::Fill
                | Kind::Allocate(_)
                | Kind::RecordEvent
                | Kind::WaitStream
                | Kind::WaitDevice
        );
        if accepted && has_queue {
            work.queue = self.decoder.queue(stream);
            if matches!(hook.kind, Kind::Copy(_) | Kind::Fill) && self.decoder.is_captured(stream) {
                work.detail = Detail::Captured(0);
            }
        }
        work
    }
}
