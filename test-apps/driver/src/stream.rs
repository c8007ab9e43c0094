//! Streams, events, and the passing of the GPU's time.

use crate::launch::Work;
use crate::state::{self, Handle, State};
use crate::status::*;
use crate::{device, scenario};
use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub const PER_THREAD: Handle = 2;
/// A sleep overshoots by up to this much, so the end of a wait is spun.
const SPIN_NS: u64 = if cfg!(windows) { 2_000_000 } else { 200_000 };
/// From the end of the work until a waiting host knows.
const WAKE_NS: u64 = 5000;
/// On a cold core, recording an event after a pause this long goes on for as long once it is submitted.
const COLD_NS: u64 = 1_000_000;
const GLOBAL_MODE: u32 = 0;

pub struct Stream {
    /// `None` for the default stream, which is the current context's.
    context: Option<Handle>,
    busy_until: u64,
    pub capture: Option<Capture>,
    /// Under WDDM: since when work has been held back, and the events recorded behind it.
    held: Option<(u64, Vec<Handle>)>,
}

pub struct Capture {
    pub work: Vec<Work>,
    pub is_global: bool,
    pub is_broken: bool,
}

pub struct Event {
    at: Option<u64>,
}

thread_local! {
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(GLOBAL_MODE) };
    static LAST_RECORDED: Cell<u64> = const { Cell::new(0) };
}

impl Stream {
    pub const IDLE: Self = Self { context: None, busy_until: 0, capture: None, held: None };

    /// Adds work that takes that long, and returns when it would end.
    pub fn occupy(&mut self, ns: u64) -> u64 {
        self.busy_until = self.busy_until.max(now());
        if scenario::is_wddm() {
            self.held.get_or_insert((self.busy_until, Vec::new()));
        }
        self.busy_until += ns;
        self.busy_until
    }
}

pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub fn wait_until(deadline: u64) {
    std::thread::sleep(Duration::from_nanos(deadline.saturating_sub(now() + SPIN_NS)));
    while now() < deadline {
        std::hint::spin_loop();
    }
}

/// Spends the time that the real driver would.
pub fn take(ns: u64) {
    wait_until(now() + ns);
}

/// Waits, without the lock, until the time that `until` gives.
pub fn synchronize(until: impl FnOnce(&mut State) -> Result<u64>) -> Result {
    let deadline = until(&mut *state::in_context()?)?;
    wait_until(if deadline == 0 { 0 } else { deadline + WAKE_NS });
    state::in_context().map(drop)
}

fn finish_recording() {
    if scenario::has_cold_core() {
        take(if now() - LAST_RECORDED.get() > COLD_NS { COLD_NS } else { 0 });
        LAST_RECORDED.set(now());
    }
}

fn ready(at: u64) -> Result {
    (now() >= at).then_some(()).ok_or(NOT_READY)
}

impl State {
    pub fn stream(&mut self, handle: Handle) -> Result<&mut Stream> {
        if handle <= PER_THREAD { Ok(&mut self.default_stream) } else { self.streams.get(handle) }
    }

    /// Submits what has been held back, which all happens that much later.
    fn flush(&mut self) {
        for stream in self.streams.values().chain([&mut self.default_stream]) {
            let Some((since, events)) = stream.held.take() else { continue };
            let delay = now().saturating_sub(since);
            stream.busy_until += delay;
            for event in events {
                let _destroyed =
                    self.events.get(event).map(|event| event.at = event.at.map(|at| at + delay));
            }
        }
    }

    pub fn all_done(&mut self) -> u64 {
        self.flush();
        self.streams
            .values()
            .map(|stream| stream.busy_until)
            .fold(self.default_stream.busy_until, u64::max)
    }

    /// When the stream's work ends. Asking breaks a capture on it.
    pub fn stream_done(&mut self, handle: Handle) -> Result<u64> {
        self.flush();
        let stream = self.stream(handle)?;
        let Some(capture) = &mut stream.capture else { return Ok(stream.busy_until) };
        capture.is_broken = true;
        Err(CAPTURE_UNSUPPORTED)
    }

    /// When the event happens. Asking breaks any thread's global capture, unless in relaxed mode.
    fn event_done(&mut self, handle: Handle) -> Result<Option<u64>> {
        self.flush();
        let captures = self.streams.values().filter_map(|stream| stream.capture.as_mut());
        let forbidding =
            captures.filter(|capture| capture.is_global && CAPTURE_MODE.get() == GLOBAL_MODE);
        match forbidding.map(|capture| capture.is_broken = true).count() {
            0 => Ok(self.events.get(handle)?.at),
            _ => Err(CAPTURE_UNSUPPORTED),
        }
    }
}

exports! {
    fn cuStreamCreate(stream: *mut Handle, _: u32) {
        put(stream, state::in_context()?.streams.add(Stream { context: Some(device::context()), ..Stream::IDLE }))
    }

    fn cuStreamGetCtx(stream: Handle, context: *mut Handle) {
        put(context, state::in_context()?.stream(stream)?.context.unwrap_or_else(device::context))
    }

    fn cuStreamDestroy_v2(stream: Handle) { state::in_context()?.streams.remove(stream).map(drop) }
    fn cuStreamQuery(stream: Handle) { ready(state::in_context()?.stream_done(stream)?) }
    fn cuStreamSynchronize(stream: Handle) { synchronize(|state| state.stream_done(stream)) }
    fn cuCtxSynchronize() { synchronize(|state| Ok(state.all_done())) }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, _: u32) {
        let mut state = state::in_context()?;
        let at = state.events.get(event)?.at.unwrap_or(0);
        state.stream(stream).map(|stream| stream.busy_until = stream.busy_until.max(at))
    }

    fn cuEventCreate(event: *mut Handle, _: u32) { put(event, state::in_context()?.events.add(Event { at: None })) }
    fn cuEventDestroy_v2(event: Handle) { state::in_context()?.events.remove(event).map(drop) }
    fn cuEventQuery(event: Handle) { ready(state::in_context()?.event_done(event)?.unwrap_or(0)) }
    fn cuEventSynchronize(event: Handle) { synchronize(|state| Ok(state.event_done(event)?.unwrap_or(0))) }

    fn cuEventRecord(event: Handle, stream: Handle) {
        let mut state = state::in_context()?;
        let stream = state.stream(stream)?;
        let at = stream.occupy(0);
        stream.held.iter_mut().for_each(|(_, events)| events.push(event));
        finish_recording();
        state.events.get(event).map(|event| event.at = Some(at))
    }

    fn cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle) {
        let mut state = state::in_context()?;
        let (start, end) = state.event_done(start)?.zip(state.event_done(end)?).ok_or(INVALID_HANDLE)?;
        ready(start.max(end))?;
        put(milliseconds, (end as i64 - start as i64) as f32 / 1e6)
    }

    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) {
        let wanted = *mode.as_ref().ok_or(INVALID_VALUE)?;
        put(mode, CAPTURE_MODE.replace(wanted))
    }
}
