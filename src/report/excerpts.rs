//! The parts of a timeline that are worth drawing: around the worst frames, or with no frames
//! around the longest events. Moments count from the start of the run.

mod lanes;

use super::Report;
use crate::trace::model::{self, Trace};
use crate::trace::replay;
use crate::units::Nanos;
use lanes::Lanes;
pub use lanes::{Label, Lane, Span, Track};
use std::ops::Range;

const MOST_EXCERPTS: usize = 5;
/// A frame is a stall from this many times the median.
const STALL: f64 = 2.0;
/// How many usual frames are shown on each side, for contrast.
const FRAMES_AROUND: f64 = 2.0;
/// With no frames to go by.
const TIME_AROUND: Nanos = Nanos::micros(200);
/// In any case, at least this share of the subject's own length.
const LEAST_AROUND: f64 = 0.25;

pub struct Excerpts {
    /// Its place among the processes.
    pub process: usize,
    pub all: Vec<Excerpt>,
}

pub struct Excerpt {
    pub subject: Subject,
    pub focus: Range<Nanos>,
    pub window: Range<Nanos>,
    pub lanes: Vec<Lane>,
    /// The least busy.
    pub lanes_left_out: usize,
}

/// Each has its place in the report: in `frames.worst`, or in its process's `timeline.longest`.
#[derive(Clone, Copy)]
pub enum Subject {
    Frame { index: usize, is_stall: bool },
    Event { index: usize },
}

fn subjects(process: &model::Process) -> Vec<(Subject, Range<Nanos>)> {
    if let Some(frames) = &process.frames {
        let subject = |(index, frame): (usize, &model::SlowFrame)| {
            let is_stall = frame.time >= frames.p50.times(STALL);
            (Subject::Frame { index, is_stall }, frame.span.clone())
        };
        return frames.worst.iter().enumerate().map(subject).collect();
    }
    let mut events: Vec<_> = (process.timeline.longest.iter().enumerate())
        .map(|(index, it)| (Subject::Event { index }, it.start..it.start + it.duration))
        .collect();
    // Starting the driver is slow in every program.
    let work = process.active_span().start;
    events.sort_by_key(|(_, span)| span.end <= work);
    events
}

impl Excerpts {
    /// It reads one process's timeline again.
    pub fn choose(report: &Report, trace: &Trace) -> anyhow::Result<Option<Self>> {
        let longest =
            || (0..trace.processes.len()).max_by_key(|it| report.processes[*it].working_ns);
        let Some(index) = report.frames.as_ref().map(|it| it.process).or_else(longest) else {
            return Ok(None);
        };
        let process = &trace.processes[index];
        let start = process.born - report.processes[index].start_ns;
        let usual = process.frames.as_ref().map_or(TIME_AROUND, |it| it.p50.times(FRAMES_AROUND));
        let mut subjects = subjects(process);
        subjects.truncate(MOST_EXCERPTS);
        let widen = |(_, focus): &(Subject, Range<Nanos>)| {
            let margin = (focus.end - focus.start).times(LEAST_AROUND).max(usual);
            focus.start - margin..focus.end + margin
        };
        let windows: Vec<_> = subjects.iter().map(widen).collect();
        let mut lanes: Vec<_> = windows.iter().map(|it| Lanes::new(it.clone(), start)).collect();
        replay::events(process, Some(&windows), |event| {
            lanes.iter_mut().for_each(|lanes| lanes.add(event));
        })?;
        let excerpt = |((subject, focus), lanes): ((Subject, Range<Nanos>), Lanes)| {
            let focus = focus.start - start..focus.end - start;
            // Beyond the events the timeline may have been dropped, which must not pass for a lull.
            let seen = lanes.seen()?;
            let window = seen.start.min(focus.start)..seen.end.max(focus.end);
            let (lanes, lanes_left_out) = lanes.finish();
            Some(Excerpt { subject, focus, window, lanes, lanes_left_out })
        };
        let all = subjects.into_iter().zip(lanes).filter_map(excerpt).collect();
        Ok(Some(Self { process: index, all }))
    }
}
