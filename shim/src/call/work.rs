//! Turns a driver call's arguments into the work that it stands for: which kernel, on which
//! queue, how many bytes. The runtime's calls are never decoded; they take this from the driver's.

use super::arguments::{self, Launched};
use super::handles;
use super::rows::Place;
use super::thread::Thread;
use crate::cpu::frame::Frame;
use crate::driver::{self, LEGACY_STREAM, PER_THREAD_STREAM};
use crate::hooks::Hook;
use crate::{cold, live};
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::api::{Direction, Kind, LaunchForm, Variant};
use cuwhy_format::definition::{Launch, Queue, Target};
use cuwhy_format::event::Detail;
use cuwhy_format::layout::NO_FUNCTION;
use cuwhy_format::row::{Class, RowKey};
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// Every thread may cache this many launches, and the first few to need more may cache far more.
const CACHED_LAUNCHES: usize = 448;
const CACHED_LAUNCHES_IF_BUSY: usize = 7168;
const CACHED_QUEUES: usize = 224;

static LARGE_CACHES_LEFT: AtomicUsize = AtomicUsize::new(2);
/// Grows whenever a handle may have come to mean something else.
pub static EPOCH: AtomicU64 = AtomicU64::new(0);
/// How many captures have begun and are not known to have ended.
pub static CAPTURES: AtomicU64 = AtomicU64::new(0);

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

/// A launch and its context as whole words, which stay in registers and compare in one step.
#[derive(Clone, Copy, Eq)]
struct LaunchKey([u64; 6]);

impl LaunchKey {
    #[inline(always)]
    fn new(Launched { handle, shape, stream }: Launched, context: u64) -> Self {
        let ([x, y, z], [width, height, depth]) =
            (shape.grid.map(u64::from), shape.block.map(u64::from));
        let shared = u64::from(shape.dynamic_shared_bytes);
        Self([
            handle,
            stream,
            context,
            x | y << 32,
            z | shared << 32,
            width | height << 21 | depth << 42,
        ])
    }
}

impl PartialEq for LaunchKey {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).fold(0, |difference, (a, b)| difference | a ^ b) == 0
    }
}

impl Hash for LaunchKey {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [handle, stream, _, grid, rest, block] = self.0;
        state.write_u64(handle ^ stream.rotate_left(20) ^ rest.rotate_left(11));
        state.write_u64(grid ^ block.rotate_left(17));
    }
}

/// What a thread remembers of a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Known {
    pub launch: u32,
    pub queue: u16,
    /// The row that it was last counted in, and that row's packed key; 0 for none.
    pub row_key: u64,
    pub place: Option<Place>,
    pub launched: Launched,
}

#[derive(Default)]
pub struct Decoder {
    /// The entry of `launches` for the launch in progress, if it was found ahead of the call.
    pub ahead: Option<NonNull<Known>>,
    epoch: u64,
    /// `None` when the driver has to be asked again.
    context: Option<u64>,
    launches: FxHashMap<LaunchKey, Known>,
    has_large_cache: bool,
    queues: FxHashMap<(u64, u64), u16>,
    pub recent_handles: handles::Recent,
}

impl Decoder {
    #[inline]
    pub fn forget_context(&mut self) {
        self.context = None;
    }

    #[inline(always)]
    pub fn check_epoch(&mut self) {
        let epoch = EPOCH.load(Ordering::Relaxed);
        if epoch != self.epoch {
            self.start_epoch(epoch);
        }
    }

    #[cold]
    fn start_epoch(&mut self, epoch: u64) {
        self.epoch = epoch;
        self.context = None;
        self.ahead = None;
        self.launches.clear();
        self.queues.clear();
        self.recent_handles = Default::default();
    }

    /// The thread's context, if nothing that is cached can have changed and nothing is captured.
    #[inline(always)]
    pub fn settled_context(&self) -> Option<u64> {
        let is_settled =
            EPOCH.load(Ordering::Relaxed) == self.epoch && CAPTURES.load(Ordering::Relaxed) == 0;
        self.context.filter(|context| is_settled && *context != 0)
    }

    #[inline(always)]
    pub fn known_launch(
        &mut self,
        hook: &Hook,
        mut launched: Launched,
        context: u64,
    ) -> Option<&mut Known> {
        launched.stream = actual_stream(hook, launched.stream);
        self.launches.get_mut(&LaunchKey::new(launched, context))
    }

    #[inline(always)]
    pub fn take_ahead(&mut self) -> Option<&Known> {
        // SAFETY: it is cleared before the map is changed.
        self.ahead.take().map(|known| unsafe { known.as_ref() })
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
        live::get().filter(|live| !live.is_off())?;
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

    #[inline(always)]
    fn launch(&mut self, launched: Launched, form: LaunchForm) -> (u32, u16) {
        let key = LaunchKey::new(launched, self.context());
        match self.launches.get(&key) {
            Some(known) => (known.launch, known.queue),
            None => self.new_launch(launched, form).unwrap_or((0, 0)),
        }
    }

    #[cold]
    #[inline(never)]
    fn new_launch(&mut self, launched: Launched, form: LaunchForm) -> Option<(u32, u16)> {
        let key = LaunchKey::new(launched, self.context());
        let Launched { handle, shape, stream } = launched;
        let queue = self.queue(stream);
        let (target, shape) = match form {
            LaunchForm::Graph => {
                (Target::Graph(cold::with_trace(|trace| Some(trace.graph(handle)))?), None)
            }
            _ => (Target::Kernel(handles::kernel(handle, true)), Some(shape)),
        };
        if self.launches.len() == CACHED_LAUNCHES && !self.has_large_cache {
            let take = |left: usize| left.checked_sub(1);
            self.has_large_cache =
                LARGE_CACHES_LEFT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok();
        }
        if self.launches.len()
            == if self.has_large_cache { CACHED_LAUNCHES_IF_BUSY } else { CACHED_LAUNCHES }
        {
            self.launches.clear();
        }
        cold::with_trace(|trace| {
            let launch = trace.launch(Launch { target, shape, queue });
            self.ahead = None;
            self.launches.insert(key, Known { launch, queue, row_key: 0, place: None, launched });
            Some((launch, queue))
        })
    }
}

#[inline(always)]
fn actual_stream(hook: &Hook, stream: u64) -> u64 {
    match stream {
        0 if hook.per_thread => PER_THREAD_STREAM,
        0 => LEGACY_STREAM,
        stream => stream,
    }
}

#[inline(always)]
fn is_captured(stream: u64) -> bool {
    CAPTURES.load(Ordering::Relaxed) != 0 && driver::is_capturing(stream)
}

impl Thread {
    #[inline(always)]
    pub(super) fn decode(&mut self, hook: &Hook, frame: &Frame, status: u32) -> Work {
        match (hook.kind, hook.variant) {
            (Kind::Launch(form), Some(variant)) if status == SUCCESS => {
                // SAFETY: the signature is known, and the driver has accepted the arguments.
                let mut launched = unsafe { arguments::launch(frame, variant, form, 0) };
                launched.stream = actual_stream(hook, launched.stream);
                let (launch, queue) = self.decoder.launch(launched, form);
                if form == LaunchForm::MultiDevice {
                    self.count_further_launches(frame, variant);
                }
                let detail =
                    if is_captured(launched.stream) { Detail::Captured } else { Detail::Launched };
                Work {
                    detail: detail(launch),
                    queue,
                    is_async: true,
                    stream: Some(launched.stream),
                    event: 0,
                }
            }
            (_, Some(variant)) if !hook.is_sampled => {
                self.decode_other(hook, frame, variant, status)
            }
            _ => Work::NONE,
        }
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
        match hook.kind {
            Kind::Launch(form) => self.failures.note_refused_launch(frame, variant, form),
            Kind::RecordEvent | Kind::WaitEvent => work.event = frame.register(0),
            _ => {}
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
            if matches!(hook.kind, Kind::Copy(_) | Kind::Fill) && is_captured(stream) {
                work.detail = Detail::Captured(0);
            }
        }
        work
    }
}
