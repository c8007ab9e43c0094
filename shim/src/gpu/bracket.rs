//! Events before and after one piece of work, and what the time between them says of it.
//!
//! Two events with nothing between them are one *step* apart. Measured against CUPTI, a bracket
//! on a busy stream reads 1.8 to 2.4 steps long, mostly the latter. On an idle stream the first
//! event happens at once, and the bracket reads long by one step and by the host's time in the launch.

use super::pool::Gpu;
use crate::cpu::clock;
use crate::driver::{self, raw};
use crate::os;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::ledger::Scale;
use cuwhy_format::timing::{SHORT_NS, Sums, Timing};

pub const NEEDED: [&str; 4] =
    ["cuEventCreate", "cuEventRecord", "cuEventQuery", "cuEventElapsedTime"];

/// About what a bracket costs the host and the GPU together.
pub const BRACKET_NS: f64 = 8000.0;
const BUSY_STEPS: f64 = 2.4;
/// With `CUDA_LAUNCH_BLOCKING` the second event is recorded only once the host has seen the end.
const ROUND_TRIP_NS: f64 = 8000.0;
const LEAST_ERROR_NS: f64 = 900.0;
const SHORT_ERROR_NS: f64 = 1500.0;
/// Host time beyond this went to loading code or to another thread, before or after submitting.
const USUAL_CALL_NS: f64 = 30_000.0;
/// No kernel is over sooner.
const SHORTEST_NS: f64 = 800.0;
const MOST_REPEATS: usize = 2;
/// An idle GPU reaches an event in about 5 µs.
const LONGEST_WAIT_US: u64 = 20;

/// Work that is being submitted. Its context cannot end meanwhile, so its events are safe.
pub struct Open {
    pub context: u64,
    pub generation: u64,
    stream: u64,
    start: u64,
    end: u64,
    was_idle: bool,
    /// For work that may finish inside its call: how often the thread had been preempted.
    preemptions: Option<u64>,
    pub began: u64,
    opened: u64,
}

/// What the sample will be added to.
#[derive(Clone, Copy)]
pub struct Target {
    pub timing: Option<&'static Timing>,
    pub weight: f64,
    /// For a copy or a fill.
    pub bytes: Option<u64>,
}

/// Work that has been submitted. Zeros are a valid one.
#[derive(Clone, Copy)]
pub struct Closed {
    pub context: u64,
    /// The start, the end, and 0 or a third that measures the step.
    pub events: [u64; 3],
    timing: Option<&'static Timing>,
    weight: f64,
    bytes: f64,
    is_transfer: bool,
    was_idle: bool,
    /// Whether the first event had happened when the call returned.
    had_started: bool,
    call_ns: f64,
    /// From the call's return until the second event had been recorded.
    late_ns: f64,
}

fn record(event: u64, stream: u64) -> Option<()> {
    // SAFETY: the event is ours, and the program is giving the driver the same stream.
    (unsafe { raw::cuEventRecord(event, stream) }? == SUCCESS).then_some(())
}

fn happens_soon(event: u64, scale: Scale) -> bool {
    let deadline = clock::now() + LONGEST_WAIT_US * scale.microsecond;
    let mut tries = std::iter::repeat_with(clock::now).take_while(|now| *now < deadline);
    let has_happened = || driver::event_status(event) == Some(SUCCESS);
    driver::relaxed(|| tries.any(|_| has_happened()) || has_happened())
}

/// Records the first event, and says whether the stream is idle.
///
/// On an idle stream, the host's time in the record after it has submitted would count as the work's,
/// and cold caches or an interrupt make that long. So the event is recorded again, and once more if
/// that was much slower. A repeat waits for the one before, which it would otherwise queue behind.
fn record_start(gpu: &Gpu, event: u64, stream: u64, scale: Scale) -> Option<bool> {
    let is_idle = gpu.may_ask() && driver::relaxed(|| driver::is_stream_idle(stream));
    let timed_record = || {
        let before = clock::now();
        record(event, stream).map(|()| clock::now().saturating_sub(before))
    };
    let (mut earlier, mut latest) = (0, timed_record()?);
    for _ in 0..MOST_REPEATS {
        if !is_idle || latest < 2 * earlier {
            break;
        }
        if !happens_soon(event, scale) {
            return Some(false);
        }
        (earlier, latest) = (latest, timed_record()?);
    }
    Some(is_idle)
}

impl Open {
    pub fn new(
        gpu: &Gpu,
        scale: Scale,
        context: u64,
        stream: u64,
        is_transfer: bool,
    ) -> Option<Self> {
        let began = clock::now();
        let preemptions =
            (is_transfer || gpu.launches_block.get() != 0).then(os::thread::preemptions);
        let (generation, [start, end]) = gpu.take_events(context)?;
        let Some(was_idle) = record_start(gpu, start, stream, scale) else {
            gpu.give_back(generation, context, &[start, end]);
            return None;
        };
        Some(Self {
            context,
            generation,
            stream,
            start,
            end,
            was_idle,
            preemptions,
            began,
            opened: clock::now(),
        })
    }

    /// Records the second event before anything else is done. `target` is `None` if the call failed.
    pub fn close(self, gpu: &Gpu, scale: Scale, target: impl FnOnce() -> Option<Target>) {
        let returned = clock::now();
        let ended = record(self.end, self.stream);
        let recorded = clock::now();
        let had_started =
            gpu.may_ask() && driver::relaxed(|| driver::event_status(self.start)) == Some(SUCCESS);
        // The second event was then late by an unknown time.
        let is_spoilt =
            had_started && self.preemptions.is_some_and(|it| it != os::thread::preemptions());
        let third = gpu.wants_step().then(driver::new_event).flatten();
        let third = third.filter(|event| record(*event, self.stream).is_some()).unwrap_or(0);
        let events = [self.start, self.end, third];
        let cost = (self.opened - self.began) + (clock::now() - returned);
        // A full queue blocks these calls in place of the program's next, which loses nothing.
        let most_ns = if gpu.may_ask() && !had_started { BRACKET_NS } else { USUAL_CALL_NS };
        gpu.spent.add_shared(cost.min(most_ns as u64 / 1000 * scale.microsecond));
        let ns = |ticks: u64| ticks as f64 * 1000.0 / scale.microsecond as f64;
        match target().filter(|_| ended.is_some() && !is_spoilt) {
            None => gpu.give_back(self.generation, self.context, &events),
            Some(Target { timing, weight, bytes }) => gpu.submit(
                self.generation,
                Closed {
                    context: self.context,
                    events,
                    timing,
                    weight,
                    bytes: bytes.unwrap_or(0) as f64,
                    is_transfer: bytes.is_some(),
                    was_idle: self.was_idle,
                    had_started,
                    call_ns: ns(returned - self.opened),
                    late_ns: ns(recorded - returned),
                },
            ),
        }
    }
}

impl Closed {
    pub fn last_event(&self) -> u64 {
        if self.events[2] == 0 { self.events[1] } else { self.events[2] }
    }

    /// Adds the sample, unless the host's delays leave too little of it known.
    pub fn settle(&self, measured: f64, step: f64, launches_block: bool) -> Option<()> {
        let (busy, idle) = (measured - BUSY_STEPS * step, measured - step - self.call_ns);
        let unusual = (self.call_ns - USUAL_CALL_NS).max(0.0);
        let (time, error) = match () {
            () if !self.had_started => (busy, 0.0),
            // A transfer can go on during its call.
            () if self.is_transfer => (idle.max(busy - 3.0 * step), 3.0 * step),
            () if launches_block => (measured - ROUND_TRIP_NS - step, ROUND_TRIP_NS / 2.0),
            () if self.was_idle => (idle, unusual / 2.0),
            () => ((busy + idle.max(0.0)) / 2.0, (busy - idle.max(0.0)) / 2.0),
        };
        // Work that ends before the second event is recorded only seems to last until then.
        let is_late = self.had_started && self.late_ns > USUAL_CALL_NS;
        let error =
            error.max(if is_late && time < 2.0 * self.late_ns { self.late_ns } else { 0.0 });
        let time = time.max(SHORTEST_NS);
        let least = if time < SHORT_NS { SHORT_ERROR_NS } else { LEAST_ERROR_NS };
        (error < SHORT_NS.max(time / 4.0)).then_some(())?;
        self.timing?.add(Sums::of(self.weight, time, error.max(least), self.bytes));
        Some(())
    }
}
