//! Finds the program's repeating unit, and how long each one took.

use super::blocks::Clock;
use super::definitions::Definitions;
use super::events::{Events, Span, Spans, Step, length};
use super::model::{FramePeriod, Frames, SlowFrame, Spent};
use super::survey::{FEWEST_FRAMES, Seen, Survey};
use super::tally::Tally;
use crate::names::demangle;
use crate::units::{Count, Nanos};
use cuwhy_format::api::{Direction, FunctionId, Kind};
use cuwhy_format::definition::Target;
use cuwhy_format::event::Route;
use cuwhy_format::layout::PHASE;
use cuwhy_format::ledger::Activity;
use cuwhy_format::row::{Class, RowKey};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What marks the frames has to occur through this much of the loop.
const LEAST_REACH: f64 = 0.5;
const WORST_FRAMES: usize = 5;
const MOST_PERIODS: usize = 500;
/// Past this, frames are counted and their times left out.
const MOST_FRAMES: usize = 6 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Kernel(u32),
    Graph(u32),
    Phase(u32),
    Call(FunctionId),
}

/// What occurs once in each frame.
pub struct Marker {
    source: Source,
    /// In order. Most markers have one.
    keys: Vec<u64>,
    seen: Seen,
    /// Whether it is the wait or the swap that ends a frame.
    ends_frame: bool,
    /// Each with its thread.
    spans: Vec<(u64, Span)>,
}

fn candidates(survey: &Survey, names: &Definitions) -> Vec<Marker> {
    let mut markers: BTreeMap<Source, Marker> = BTreeMap::new();
    for (packed, seen) in &survey.seen {
        let Some(key) = RowKey::unpack(*packed) else { continue };
        let source = match (key.class, names.launches.get(&key.subject).map(|it| it.target)) {
            (Class::Launch, Some(Target::Kernel(kernel))) => Source::Kernel(kernel),
            (Class::Launch, Some(Target::Graph(graph))) => Source::Graph(graph),
            (Class::Call, _) if key.function == PHASE => Source::Phase(key.subject),
            (Class::Call, _) => Source::Call(key.function),
            _ => continue,
        };
        let ends_frame = match names.functions.get(&key.function).map(|it| it.kind) {
            Some(Kind::Copy(_)) if Route::unpack(key.subject).direction != Direction::ToHost => {
                continue;
            }
            kind => kind
                .is_some_and(|kind| kind.is_wait() || matches!(kind, Kind::Swap | Kind::Copy(_))),
        };
        let empty = Seen { count: 0, repeats: 0, latest: [0; _], ..seen.clone() };
        let new = Marker { source, keys: Vec::new(), seen: empty, ends_frame, spans: Vec::new() };
        let marker = markers.entry(source).or_insert(new);
        marker.keys.push(*packed);
        marker.seen.count += seen.count;
        marker.seen.repeats += seen.repeats;
        marker.seen.first.start = marker.seen.first.start.min(seen.first.start);
        seen.latest.iter().for_each(|start| marker.seen.note_latest(*start));
    }
    markers.values_mut().for_each(|marker| marker.keys.sort_unstable());
    markers.into_values().collect()
}

impl Marker {
    pub fn has_key(&self, key: u64) -> bool {
        self.keys.binary_search(&key).is_ok()
    }

    /// A kernel, a call or an NVTX range. Of several with that name, the most frequent.
    pub fn named(name: &str, survey: &Survey, names: &Definitions) -> Option<Self> {
        let matches = |marker: &Marker| {
            let own = marker.name(names);
            let bare = own.split('<').next().unwrap_or(&own);
            [
                own.as_str(),
                bare,
                bare.rsplit("::").next().unwrap_or(bare),
                own.trim_end_matches(['#', ' ']),
            ]
            .contains(&name)
        };
        candidates(survey, names).into_iter().filter(matches).max_by_key(|marker| marker.seen.count)
    }

    /// A buffer swap, if there is one. Otherwise the count that most kernels and waits share, among
    /// those that occur no more often than the program waits; or with no waits, the rarest kernel.
    /// Failing all those, the copy of a loop that does little but read results back.
    pub fn infer(survey: &Survey, names: &Definitions, main_loop: &Span) -> Option<Self> {
        let whole = survey.span.as_ref()?;
        // A loop that never waits is over long before the GPU has caught up.
        let end = survey.last_launch.filter(|_| main_loop.end <= whole.end).unwrap_or(whole.end);
        let reach = length(&(main_loop.start.max(whole.start)..end));
        let markers = candidates(survey, names);
        let spans_loop = |Marker { source, seen, ends_frame, .. }: &Marker| {
            let [oldest, .., last] = seen.latest;
            (*ends_frame || matches!(source, Source::Kernel(_) | Source::Graph(_)))
                && seen.count >= FEWEST_FRAMES
                && oldest >= main_loop.start
                && (last.saturating_sub(seen.first.start.max(main_loop.start))) as f64
                    >= reach as f64 * LEAST_REACH
        };
        let waits = markers.iter().filter(|marker| marker.ends_frame && spans_loop(marker));
        let waits = waits.map(|marker| marker.seen.count - marker.seen.repeats).max();
        // Setting up and finishing add a few waits to those of the frames.
        let slack = |count: u64| (count / 10).clamp(1, 4) + count / 50;
        let bounds_work = |it: &Marker| spans_loop(it) && it.seen.repeats <= slack(it.seen.count);
        let mut counts: Vec<_> =
            markers.iter().filter(|it| bounds_work(it)).map(|it| it.seen.count).collect();
        counts.sort_unstable();
        let peers = |count: u64| {
            counts.partition_point(|it| *it <= count + slack(count))
                - counts.partition_point(|it| *it + slack(count) < count)
        };
        let rank = |marker: &Marker| {
            let count = marker.seen.count;
            let fits = waits.is_some_and(|waits| count <= waits + slack(waits));
            let order = fits.then(|| (peers(count) + marker.nodes(names), !marker.ends_frame));
            let is_swap = marker.has_kind(names, |kind| kind == Kind::Swap);
            (is_swap, order, Reverse(count), Reverse(marker.seen.first.start))
        };
        let reads_back = |it: &Marker| {
            it.has_kind(names, |kind| matches!(kind, Kind::Copy(_)))
                && it.seen.repeats >= FEWEST_FRAMES.max(survey.events / 4)
        };
        let fit = markers.into_iter().filter(|it| bounds_work(it) || reads_back(it));
        fit.max_by_key(|it| (bounds_work(it).then(|| rank(it)), it.seen.repeats))
    }

    fn has_kind(&self, names: &Definitions, is_wanted: impl Fn(Kind) -> bool) -> bool {
        matches!(self.source, Source::Call(id) if names.function(id).is_some_and(|it| is_wanted(it.kind)))
    }

    /// How many different kernels a graph stands for.
    fn nodes(&self, names: &Definitions) -> usize {
        let is_graph = matches!(self.source, Source::Graph(_));
        let launches = self.keys.iter().filter_map(|key| RowKey::unpack(*key)).filter(|_| is_graph);
        launches.map(|key| names.nodes(key.subject).len()).max().unwrap_or(0)
    }

    fn name(&self, names: &Definitions) -> String {
        match self.source {
            Source::Kernel(kernel) => {
                names.kernels.get(&kernel).map(|name| demangle::function(name))
            }
            Source::Graph(graph) => Some(format!("graph {graph}")),
            Source::Phase(label) => names.labels.get(&label).map(|name| name.to_string()),
            Source::Call(function) => names.function(function).map(|it| it.name.clone()),
        }
        .unwrap_or_default()
    }

    pub fn add(&mut self, step: &Step) {
        if self.spans.len() < MOST_FRAMES && self.has_key(step.key) {
            self.spans.push((step.thread, step.event.start..step.end()));
        }
    }

    /// A range is a frame. Anything else bounds one, with the next of its kind: on its own thread,
    /// unless the threads come and go.
    fn frames(&mut self) -> Vec<Span> {
        let mut spans = std::mem::take(&mut self.spans);
        spans.sort_unstable_by_key(|(thread, span)| (*thread, span.start));
        let threads = spans.chunk_by(|a, b| a.0 == b.0).count();
        if spans.len() < threads * FEWEST_FRAMES as usize {
            spans.iter_mut().for_each(|(thread, _)| *thread = 0);
            spans.sort_unstable_by_key(|(_, span)| span.start);
        }
        let edge = |span: &Span| if self.ends_frame { span.end } else { span.start };
        let mut frames: Vec<_> = match self.source {
            Source::Phase(_) => spans.into_iter().map(|(_, span)| span).collect(),
            _ => spans
                .array_windows()
                .filter(|[a, b]| a.0 == b.0)
                .map(|[a, b]| edge(&a.1)..edge(&b.1))
                .collect(),
        };
        frames.sort_unstable_by_key(|frame| frame.start);
        frames
    }
}

/// One of the worst frames, and what each thread did in it.
struct Culprit<'a> {
    frame: &'a Span,
    /// That of the thread whose frame it is.
    slot: u64,
    tally: Tally,
    /// The labels of the ranges that hold most of it, with their slots.
    phases: Vec<(u64, u32)>,
}

impl Culprit<'_> {
    #[inline]
    fn add(&mut self, step: &Step, marker: &Marker, skipped: &Spans) {
        let (frame, slot) = (self.frame, step.slot);
        if step.gap().start > frame.end || step.end() < frame.start {
            return;
        }
        let is_edge = if marker.ends_frame {
            step.end() == frame.end
        } else {
            step.event.start == frame.start
        };
        if is_edge && marker.has_key(step.key) {
            self.slot = slot;
        }
        let inside = |span: Span| span.start.max(frame.start)..span.end.min(frame.end);
        let (gap, ticks) = (inside(step.gap()), length(&inside(step.event.start..step.end())));
        let own = length(&gap).saturating_sub(skipped.overlap(&gap));
        self.tally.add_time(slot, Activity::OwnCode, own);
        step.activity.inspect(|activity| self.tally.add_time(slot, *activity, ticks));
        if step.event.function == PHASE && ticks > length(frame) / 2 {
            self.phases.push((slot, step.event.detail.row().1));
        }
    }
}

pub struct Setting<'a> {
    pub clock: &'a Clock,
    pub names: &'a Definitions,
    /// Where the warm-up ends.
    pub start: u64,
    /// Time that is no part of any frame.
    pub skipped: &'a Spans,
    pub count: Count,
}

/// `usual` gives a slot's time over all the frames.
pub fn measure(
    mut marker: Marker,
    events: &mut Events,
    setting: Setting,
    usual: impl Fn(u64) -> Spent,
) -> Option<Frames> {
    let Setting { clock, names, start, skipped, count } = setting;
    let mut frames = marker.frames();
    let time = |frame: &Span| clock.duration(length(frame) - skipped.overlap(frame));
    let first = time(frames.first()?);
    let hole = events.hole.clone();
    let warm = frames.partition_point(|frame| frame.start < start).min(frames.len() - 1);
    frames.drain(..warm);
    frames.retain(|frame| frame.end <= hole.start || frame.start >= hole.end);
    let period = |frames: &[Span]| FramePeriod {
        span: clock.after_anchor(frames[0].start)..clock.after_anchor(frames[frames.len() - 1].end),
        count: Count(frames.len() as u64),
        time: frames.iter().map(time).sum(),
        worst: frames.iter().map(time).fold(Nanos::ZERO, Nanos::max),
    };
    let (early, late) = frames.split_at(frames.partition_point(|frame| frame.end <= hole.start));
    let length_of_period = frames.len().div_ceil(MOST_PERIODS - 1).max(1);
    let periods = early.chunks(length_of_period).chain(late.chunks(length_of_period));
    let periods = periods.map(period).collect();
    frames.sort_unstable_by_key(time);
    let quantile = |share: f64| frames.get((frames.len() as f64 * share) as usize).map(time);
    let (best, p50, p99) = (quantile(0.0)?, quantile(0.5)?, quantile(0.99)?);

    let culprit = |frame| Culprit {
        frame,
        slot: marker.seen.slot,
        tally: Tally::default(),
        phases: Vec::new(),
    };
    let mut worst: Vec<_> = frames.iter().rev().take(WORST_FRAMES).map(culprit).collect();
    if names.labels.is_empty() {
        events.narrow(&Spans::new(worst.iter().map(|it| it.frame.clone()).collect()));
    }
    events.walk(|step| worst.iter_mut().for_each(|it| it.add(step, &marker, skipped)));
    events.hole = hole;
    let describe = |Culprit { frame, slot, tally, phases }| {
        let (spent, usual) = (tally.spent(slot, clock), usual(slot));
        let share = p50.share_of(usual.total());
        let excess = Spent::from_fn(|activity| spent[activity] - usual[activity].times(share));
        // Inner ranges end first.
        let mut own = phases.iter().filter(|(of, _)| *of == slot);
        let phase = own.find_map(|(_, label)| names.labels.get(label).cloned());
        SlowFrame {
            span: clock.after_anchor(frame.start)..clock.after_anchor(frame.end),
            time: time(frame),
            excess,
            phase,
        }
    };
    let worst = worst.into_iter().map(describe).collect();
    Some(Frames { marker: marker.name(names), count, first, best, p50, p99, worst, periods })
}
