//! Sorts the events in a window into lanes of a bounded size.

use crate::trace::replay::{Event, What};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::status::{self, NOT_READY, SUCCESS};
use cuwhy_format::definition::Shape;
use cuwhy_format::ledger::Activity;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

const MOST_LANES: usize = 24;
/// In all the lanes together. A browser redraws as many without a lag.
const MOST_SPANS: usize = 12_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    /// NVTX ranges, by how deeply others nest in them.
    Phases {
        thread: u64,
        height: Reverse<usize>,
    },
    Thread(u64),
    Console,
    /// Its spans are estimates.
    Stream {
        device: Option<u32>,
        context: u64,
        stream: u64,
    },
}

pub struct Lane {
    pub track: Track,
    /// By their starts, and one that encloses others before them.
    pub spans: Vec<Span>,
}

pub struct Span {
    pub time: Range<Nanos>,
    pub label: Arc<Label>,
    pub bytes: Option<Bytes>,
    /// More than one if they were too dense to keep apart. The label is then that of one of them.
    pub events: Count,
}

#[derive(Default)]
pub struct Label {
    pub name: String,
    pub activity: Option<Activity>,
    pub kernel: Option<String>,
    pub shape: Option<Shape>,
    pub is_captured: bool,
    pub failure: Option<String>,
}

impl Label {
    fn of(event: &Event) -> Self {
        let failure = match event.what {
            What::Call(function) if !matches!(event.status, SUCCESS | NOT_READY) => {
                let name = status::name(function.layer, event.status);
                Some(name.map_or(format!("status {}", event.status), Into::into))
            }
            _ => None,
        };
        Self {
            name: event.name().into(),
            activity: event.activity,
            kernel: event.work.map(|work| work.name.clone()),
            shape: event.work.and_then(|work| work.shape),
            is_captured: event.is_captured,
            failure,
        }
    }
}

fn length(time: &Range<Nanos>) -> Nanos {
    time.end - time.start
}

/// Merges neighbours, the closest first, until there are no more than `most`.
fn coarsen(spans: &mut Vec<Span>, most: usize) {
    spans.sort_by_key(|span| (span.time.start, Reverse(span.time.end)));
    let mut grain = Nanos::micros(1);
    while spans.len() > most {
        spans.dedup_by(|next, run| {
            let time = run.time.start..run.time.end.max(next.time.end);
            let fits = length(&time) <= grain;
            if fits {
                let weight =
                    |it: &Span| (it.label.failure.is_some(), length(&it.time).per(it.events));
                if weight(next) > weight(run) {
                    run.label = next.label.clone();
                }
                (run.time, run.bytes, run.events) = (time, None, run.events + next.events);
            }
            fits
        });
        grain += grain;
    }
}

/// A name, an activity, a kernel in one shape, whether it was captured, and a status.
type LabelKey = (String, Option<u8>, Option<u32>, bool, u32);

pub struct Lanes {
    window: Range<Nanos>,
    run_start: Nanos,
    tracks: BTreeMap<Track, Vec<Span>>,
    labels: FxHashMap<LabelKey, Arc<Label>>,
    /// For each thread, where the latest phase of each height ended.
    phase_ends: FxHashMap<u64, Vec<Nanos>>,
}

impl Lanes {
    pub fn new(window: Range<Nanos>, run_start: Nanos) -> Self {
        let (tracks, labels, phase_ends) = Default::default();
        Self { window, run_start, tracks, labels, phase_ends }
    }

    /// Events come in the order of their ends, so a phase follows those that it encloses.
    pub fn add(&mut self, event: &Event) {
        let thread = event.thread;
        let track = if let What::Phase(_) = event.what {
            let ends = self.phase_ends.entry(thread).or_default();
            let height =
                ends.iter().rposition(|end| *end > event.span.start).map_or(0, |it| it + 1);
            ends.resize(ends.len().max(height + 1), Nanos::ZERO);
            ends[height] = event.span.end;
            Track::Phases { thread, height: Reverse(height) }
        } else {
            Track::Thread(thread)
        };
        self.put(track, &event.span, event);
        if let What::Console(_) = event.what {
            self.put(Track::Console, &event.span, event);
        }
        if let Some((it, time)) = event.queue.zip(event.on_gpu.as_ref()) {
            let track = Track::Stream { device: it.device, context: it.context, stream: it.stream };
            self.put(track, time, event);
        }
    }

    fn put(&mut self, track: Track, time: &Range<Nanos>, event: &Event) {
        if time.end < self.window.start || time.start > self.window.end {
            return;
        }
        let work = event.work.map(|work| work.id);
        let key = (
            event.name().into(),
            event.activity.map(|it| it as u8),
            work,
            event.is_captured,
            event.status,
        );
        let label = self.labels.entry(key).or_insert_with(|| Label::of(event).into()).clone();
        let spans = self.tracks.entry(track).or_default();
        let time = time.start - self.run_start..time.end - self.run_start;
        spans.push(Span { time, label, bytes: event.bytes, events: Count(1) });
        if spans.len() > 4 * MOST_SPANS {
            coarsen(spans, 2 * MOST_SPANS);
        }
    }

    fn within(&self, time: &Range<Nanos>) -> Range<Nanos> {
        time.start.max(self.window.start - self.run_start)
            ..time.end.min(self.window.end - self.run_start)
    }

    /// The part of the window from the first event to the last.
    pub fn seen(&self) -> Option<Range<Nanos>> {
        let times = self.tracks.values().flatten().map(|span| self.within(&span.time));
        times.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// The busiest lanes, and how many others there were.
    pub fn finish(mut self) -> (Vec<Lane>, usize) {
        let tracks = std::mem::take(&mut self.tracks);
        let mut lanes: Vec<_> =
            tracks.into_iter().map(|(track, spans)| Lane { track, spans }).collect();
        lanes.sort_by_cached_key(|lane| {
            Reverse(lane.spans.iter().map(|it| length(&self.within(&it.time))).sum::<Nanos>())
        });
        let left_out = lanes.drain(lanes.len().min(MOST_LANES)..).count();
        // What a sparse lane leaves of its share goes to the denser ones.
        lanes.sort_by_key(|lane| Reverse(lane.spans.len()));
        let mut room = MOST_SPANS;
        for (denser, lane) in lanes.iter_mut().enumerate().rev() {
            coarsen(&mut lane.spans, room / (denser + 1));
            room -= lane.spans.len();
        }
        lanes.sort_by_key(|lane| lane.track);
        (lanes, left_out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(what: What, thread: u64, span: Range<u64>) -> Event {
        Event {
            span: Nanos::micros(span.start)..Nanos::micros(span.end),
            thread,
            what,
            activity: None,
            queue: None,
            work: None,
            is_captured: false,
            direction: None,
            bytes: None,
            status: 0,
            on_gpu: None,
        }
    }

    fn sorted<'a>(events: impl IntoIterator<Item = Event<'a>>) -> (Vec<Lane>, usize) {
        let mut lanes = Lanes::new(Nanos::ZERO..Nanos::millis(1000), Nanos::ZERO);
        events.into_iter().for_each(|event| lanes.add(&event));
        lanes.finish()
    }

    #[test]
    fn dense_events_merge_and_a_long_one_stays_whole() {
        let short = (0..100_000).map(|at| event(What::Phase("short"), 1, 2 * at..2 * at + 1));
        let (lanes, _) = sorted(short.chain([event(What::Phase("long"), 1, 200_000..300_000)]));
        let spans = &lanes[0].spans;
        assert!((MOST_SPANS / 4..=MOST_SPANS).contains(&spans.len()));
        assert_eq!(spans.iter().map(|span| span.events).sum::<Count>(), Count(100_001));
        let last = spans.last().unwrap();
        assert_eq!((&*last.label.name, length(&last.time)), ("long", Nanos::millis(100)));
    }

    #[test]
    fn a_phase_lies_above_those_in_it() {
        let phases = [("a", 1..2), ("b", 3..4), ("outer", 0..5), ("c", 6..7)];
        let (lanes, _) = sorted(phases.map(|(name, span)| event(What::Phase(name), 1, span)));
        let names = |lane: &Lane| lane.spans.iter().map(|it| it.label.name.clone()).collect();
        assert_eq!(lanes.iter().map(names).collect::<Vec<String>>(), ["outer", "abc"]);
    }

    #[test]
    fn the_least_busy_lanes_are_left_out() {
        let (lanes, left_out) = sorted((1..=30).map(|it| event(What::Console(1), it, 0..it)));
        assert_eq!((lanes.len(), left_out), (MOST_LANES, 7));
        assert!(lanes[0].track == Track::Thread(8) && lanes[23].track == Track::Console);
    }
}
