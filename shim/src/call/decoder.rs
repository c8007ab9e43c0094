//! From handles to numbers in the trace: a thread's context, and its caches of queues and launches.

use super::arguments::Launched;
use super::express::{self, Express};
use super::handles;
use super::launches::{Known, Launches, Shortcut};
use super::rows::Rows;
use super::work::actual_stream;
use crate::cold;
use crate::driver::{self, LEGACY_STREAM};
use crate::live::Live;
use cuwhy_format::api::{Direction, Kind, LaunchForm, Layer};
use cuwhy_format::definition::{Launch, Queue, Target};
use cuwhy_format::event::{Detail, LARGE_BYTES};
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::RowKey;
use rustc_hash::FxHashMap;
use std::hash::Hash;

const CACHED: usize = 448;

/// Adds to a cache that starts again when it is full. It allocates, so it belongs in a cold section.
pub fn remember<K: Hash + Eq, V>(cache: &mut FxHashMap<K, V>, key: K, value: V) {
    if cache.len() == CACHED {
        cache.clear();
    }
    cache.insert(key, value);
}

#[repr(C)]
pub struct Decoder {
    pub live: &'static Live,
    epoch: u64,
    /// The number of the context's default queue, which stands for the context; 0 if not known.
    context_number: u16,
    pub launches: Launches,
    /// `None` when the driver has to be asked again.
    context: Option<u64>,
    queues: FxHashMap<(u64, u64), u16>,
    /// By handle, so that a kernel's new shape does not ask for its name and build again.
    kernels: FxHashMap<u64, (u32, u32)>,
    pub recent_handles: handles::Recent,
}

impl Decoder {
    pub fn new(live: &'static Live) -> Self {
        let (epoch, context_number, launches, context, queues, kernels, recent_handles) =
            Default::default();
        Self { live, epoch, context_number, launches, context, queues, kernels, recent_handles }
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
        self.kernels.clear();
        self.recent_handles = Default::default();
    }

    #[inline]
    pub fn has_context(&self) -> bool {
        self.context.is_some_and(|context| context != 0)
    }

    /// The launch that the express path has put aside, if it has been made that way before, no
    /// handle can have changed since, and nothing is being captured.
    #[inline(always)]
    pub fn recent_launch(&self, express: &Express) -> Option<(&Known, &Shortcut)> {
        let is_settled = (self.live.epoch.get() ^ self.epoch) | self.live.captures.count.get() == 0;
        is_settled.then(|| {
            self.launches.at(express.known.get(), express.stashed(), self.context_number)
        })?
    }

    /// Where `recent_launch` will find the launch, if the general path has recorded it before.
    pub fn promote(&mut self, express: &Express, rows: &Rows) -> Option<u16> {
        self.context_number = Some(self.queue(LEGACY_STREAM)).filter(|number| *number != 0)?;
        let ([outer, inner], mut launched) = (express.hooks(), express.launched());
        launched.stream = actual_stream(inner, launched.stream);
        let (key, transfer) = ((launched, self.context?), express::transfer(inner));
        (transfer.is_some() != matches!(outer.kind, Kind::Launch(_))).then_some(())?;
        let moved = transfer.map(|(way, element)| {
            Detail::Bytes(way, express.count.get().wrapping_mul(element.into()))
        });
        // A large upload's memory has to be asked about each time.
        (!matches!(moved, Some(Detail::Bytes(Direction::ToDevice, LARGE_BYTES..)))).then_some(())?;
        if transfer.is_some() && self.launches.get(key).is_none() {
            let queue = self.queue(launched.stream);
            cold::with(|_| {
                self.launches.insert(key, 0, queue, transfer);
                Some(())
            });
        }
        let inner = if outer.layer == Layer::Driver { NO_FUNCTION } else { inner.function };
        let seen_as = (*express.stashed(), self.context_number);
        self.launches.promote(key, seen_as, outer.function, |launch| {
            let (class, subject, _) = moved.unwrap_or(Detail::Launched(launch)).row();
            rows.existing(RowKey { inner, ..RowKey::new(class, outer.function, false, subject) })
        })
    }

    #[inline(always)]
    pub fn is_captured(&self, stream: u64) -> bool {
        self.live.captures.count.get() != 0 && driver::is_capturing(stream)
    }

    #[inline(always)]
    pub fn context(&mut self) -> u64 {
        self.check_epoch();
        *self.context.get_or_insert_with(|| driver::current_context().unwrap_or(0))
    }

    #[inline]
    pub fn queue(&mut self, stream: u64) -> u16 {
        let key = (self.context(), stream);
        self.queues.get(&key).copied().or_else(|| self.new_queue(key)).unwrap_or(0)
    }

    #[cold]
    #[inline(never)]
    fn new_queue(&mut self, (context, stream): (u64, u64)) -> Option<u16> {
        (!self.live.is_off()).then_some(())?;
        let device = (context != 0).then(driver::current_device).flatten();
        // A green context's streams stay with the current context, whose waits cover them.
        let elsewhere = driver::other_owner(stream, context).filter(|it| Some(it.1) != device);
        self.live.streams_elsewhere.add_shared(elsewhere.is_some().into());
        let (owner, device) = elsewhere.map_or((context, device), |it| (it.0, Some(it.1)));
        let (number, is_described) = cold::with_trace(|trace| {
            let number = trace.queue(Queue { device, context: owner, stream });
            remember(&mut self.queues, (context, stream), number);
            Some((number, device.is_none_or(|device| trace.knows_device(device))))
        })?;
        if !is_described {
            let describe = driver::describe_device(device?);
            cold::with_trace(|trace| {
                let device = describe();
                self.live.gpu.is_batched.add_shared(device.is_wddm.into());
                trace.add_device(device)
            });
        }
        Some(number)
    }

    #[inline]
    pub fn launch(&mut self, launched: Launched, form: LaunchForm) -> (u32, u16) {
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
        let (target, shape, build) = match form {
            LaunchForm::Graph => {
                (Target::Graph(cold::with_trace(|trace| Some(trace.graph(handle)))?), None, 0)
            }
            _ => {
                let cached = self.kernels.get(&handle).copied();
                let (kernel, build) = cached.unwrap_or_else(|| handles::launched(handle));
                (Target::Kernel(kernel), Some(shape), build)
            }
        };
        cold::with_trace(|trace| {
            if let Target::Kernel(kernel) = target {
                remember(&mut self.kernels, handle, (kernel, build));
            }
            let launch = trace.launch(Launch { target, shape, queue, build });
            self.launches.insert((launched, context), launch, queue, None);
            Some((launch, queue))
        })
    }

    /// Notes the type of a handle that a graph's node has given out, before it is asked about.
    pub fn note_node(&mut self, handle: u64, is_kernel: bool) {
        self.check_epoch();
        if !self.kernels.contains_key(&handle) {
            handles::note_type(handle, is_kernel);
        }
    }
}
