//! Turns a driver call's arguments into the work that it stands for: which kernel, on which
//! queue, how many bytes. The runtime's calls are never decoded; they take this from the driver's.

use super::arguments::{self, Launched};
use super::express::{self, Express, Phase};
use super::handles;
use super::launches::{Known, Launches};
use super::rows::Rows;
use super::thread::Thread;
use crate::cold;
use crate::cpu::frame::Frame;
use crate::driver::{self, LEGACY_STREAM, PER_THREAD_STREAM};
use crate::hooks::Hook;
use crate::live::Live;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Direction, Kind, LaunchForm, Layer, Variant};
use cuwhy_format::definition::{Launch, Queue, Target};
use cuwhy_format::event::Detail;
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::{Class, RowKey};
use rustc_hash::FxHashMap;

const CACHED_QUEUES: usize = 224;

#[derive(Clone, Copy)]
pub struct Work {
    pub detail: Detail,
    pub queue: u16,
    pub is_async: bool,
    pub stream: Option<u64>,
    pub event: u64,
}

impl Work {
    pub const NONE: Self =
        Self { detail: Detail::None, queue: 0, is_async: false, stream: None, event: 0 };
}

#[repr(C)]
pub struct Decoder {
    pub live: &'static Live,
    epoch: u64,
    /// The number of the context's default queue, which stands for the context; 0 if not known.
    context_number: u16,
    launches: Launches,
    /// `None` when the driver has to be asked again.
    context: Option<u64>,
    queues: FxHashMap<(u64, u64), u16>,
    pub recent_handles: handles::Recent,
}

impl Decoder {
    pub fn new(live: &'static Live) -> Self {
        let (epoch, context_number, launches, context, queues, recent_handles) = Default::default();
        Self { live, epoch, context_number, launches, context, queues, recent_handles }
    }

    #[inline]
    pub fn forget_context(&mut self) {
        (self.context, self.context_number) = (None, 0);
    }

    #[inline(always)]
    pub fn check_epoch(&mut self) {
        let epoch = self.live.epoch.get();
        if epoch != self.epoch {
            self.start_epoch(epoch);
        }
    }

    #[cold]
    fn start_epoch(&mut self, epoch: u64) {
        self.epoch = epoch;
        self.forget_context();
        self.launches.clear();
        self.queues.clear();
        self.recent_handles = Default::default();
    }

    #[inline]
    pub fn has_context(&self) -> bool {
        self.context.is_some_and(|context| context != 0)
    }

    /// The launch that the express path has put aside, if it has been made that way before, no
    /// handle can have changed since, and nothing is being captured.
    #[inline(always)]
    pub fn recent_launch(&self, express: &Express) -> Option<&Known> {
        let is_settled = (self.live.epoch.get() ^ self.epoch) | self.live.captures.get() == 0;
        is_settled.then(|| self.launches.recent(&express.signature(self.context_number)))?
    }

    /// Prepares for `recent_launch` to find the launch, if the general path has recorded it before.
    pub fn promote(&mut self, express: &Express, rows: &Rows) -> Option<()> {
        (express.phase.get() == Phase::Stashed).then_some(())?;
        self.context_number = Some(self.queue(LEGACY_STREAM)).filter(|number| *number != 0)?;
        let ([outer, inner], mut launched) = (express.hooks(), express.launched());
        launched.stream = actual_stream(inner, launched.stream);
        let (key, transfer) = ((launched, self.context?), express::transfer(inner));
        (transfer.is_some() != matches!(outer.kind, Kind::Launch(_))).then_some(())?;
        if transfer.is_some() && self.launches.get(key).is_none() {
            let queue = self.queue(launched.stream);
            cold::with(|_| Some(self.launches.insert(key, 0, queue, transfer)));
        }
        let inner = if outer.layer == Layer::Driver { NO_FUNCTION } else { inner.function };
        self.launches.promote(key, express.signature(self.context_number), |launch| {
            let (class, subject) =
                transfer.map_or((Class::Launch, launch), |(way, _)| (Class::Call, way as u32));
            rows.existing(RowKey { inner, ..RowKey::new(class, outer.function, false, subject) })
        })
    }

    #[inline(always)]
    fn is_captured(&self, stream: u64) -> bool {
        self.live.captures.get() != 0 && driver::is_capturing(stream)
    }

    #[inline(always)]
    fn context(&mut self) -> u64 {
        self.check_epoch();
        *self.context.get_or_insert_with(|| driver::current_context().unwrap_or(0))
    }

    #[inline]
    fn queue(&mut self, stream: u64) -> u16 {
        let key = (self.context(), stream);
        self.queues.get(&key).copied().or_else(|| self.new_queue(key)).unwrap_or(0)
    }

    #[cold]
    #[inline(never)]
    fn new_queue(&mut self, (context, stream): (u64, u64)) -> Option<u16> {
        (!self.live.is_off()).then_some(())?;
        let device = (context != 0).then(driver::current_device).flatten();
        let (number, is_described) = cold::with_trace(|trace| {
            let number = trace.queue(Queue { device, context, stream });
            if self.queues.len() == CACHED_QUEUES {
                self.queues.clear();
            }
            self.queues.insert((context, stream), number);
            Some((number, device.is_none_or(|device| trace.knows_device(device))))
        })?;
        if !is_described {
            let describe = driver::describe_device(device?);
            cold::with_trace(|trace| Some(trace.add_device(describe())));
        }
        Some(number)
    }

    #[inline]
    fn launch(&mut self, launched: Launched, form: LaunchForm) -> (u32, u16) {
        let context = self.context();
        match self.launches.get((launched, context)) {
            Some(known) => (known.launch, known.queue),
            None => self.new_launch(launched, context, form).unwrap_or((0, 0)),
        }
    }

    #[cold]
    #[inline(never)]
    fn new_launch(
        &mut self,
        launched: Launched,
        context: u64,
        form: LaunchForm,
    ) -> Option<(u32, u16)> {
        let Launched { handle, shape, stream } = launched;
        let queue = self.queue(stream);
        let (target, shape) = match form {
            LaunchForm::Graph => {
                (Target::Graph(cold::with_trace(|trace| Some(trace.graph(handle)))?), None)
            }
            _ => (Target::Kernel(handles::kernel(handle, true)), Some(shape)),
        };
        cold::with_trace(|trace| {
            let launch = trace.launch(Launch { target, shape, queue });
            self.launches.insert((launched, context), launch, queue, None);
            Some((launch, queue))
        })
    }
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
                let work = self.launch_work(
                    hook,
                    unsafe { arguments::launch(frame, variant, form, 0) },
                    form,
                );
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
                self.other_work(
                    inner,
                    Some(launched.stream),
                    Some((bytes, None)),
                    status == SUCCESS,
                )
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
            (arguments::stream(frame, variant), arguments::size(frame, variant.size, accepted))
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
        size: Option<(u64, Option<Direction>)>,
        accepted: bool,
    ) -> Work {
        let stream = actual_stream(hook, named.unwrap_or(0));
        let mut work = Work { is_async: named.is_some(), stream: Some(stream), ..Work::NONE };
        if let Some((bytes, described)) = size {
            let direction = match hook.kind {
                Kind::Copy(Direction::Unknown) => described.unwrap_or(Direction::Unknown),
                Kind::Copy(direction) => direction,
                _ => Direction::Unknown,
            };
            work.detail = Detail::Bytes(direction, bytes);
        }
        let has_queue = matches!(
            hook.kind,
            Kind::Copy(_)
                | Kind::Fill
                | Kind::Allocate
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
