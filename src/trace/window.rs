//! Cuts a process down to a part of its run, whose figures are then those of the timeline.

use super::blocks::Clock;
use super::definitions::Definitions;
use super::events::{Span, Spans, Step};
use super::model::{Console, Failure, Mark, Spent, Thread};
use super::tally::{Counts, Tally};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::Kind;
use cuwhy_format::layout::CONSOLE;
use cuwhy_format::ledger::Activity;
use cuwhy_format::row::{Class, Row, RowKey};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub struct Window {
    pub spans: Spans,
    /// Whether it takes in whatever follows the last call.
    is_open_ended: bool,
    pub tally: Tally,
    counts: FxHashMap<u64, Counts>,
}

/// The parts between the program's starts and stops of profiling.
fn profiled(names: &Definitions, clock: &Clock) -> Option<Vec<Span>> {
    let mut spans: Vec<Span> = Vec::new();
    for (ticks, is_on) in &names.profile_switches {
        let moment = ticks.saturating_sub(clock.anchor_ticks);
        match spans.last_mut().filter(|span| span.end == u64::MAX) {
            Some(open) if !is_on => open.end = moment,
            None if *is_on => spans.push(moment..u64::MAX),
            _ => {}
        }
    }
    (!spans.is_empty()).then_some(spans)
}

impl Window {
    /// `None` if the part is the whole of `life`.
    pub fn new(
        asked: Option<&Range<Nanos>>,
        names: &Definitions,
        clock: &Clock,
        life: &Span,
    ) -> Option<Self> {
        let asked = asked.map(|range| clock.ticks_at(range.start)..clock.ticks_at(range.end));
        let spans = Spans::new(asked.map(|span| vec![span]).or_else(|| profiled(names, clock))?);
        let is_whole = spans.0.iter().any(|span| span.start <= life.start && span.end >= life.end);
        (!is_whole).then(|| Self {
            spans: Spans(spans.within(life).collect()),
            is_open_ended: spans.0.last().is_some_and(|span| span.end >= life.end),
            tally: Tally::default(),
            counts: FxHashMap::default(),
        })
    }

    /// All that follows its start, since a range that starts inside is recorded where it ends.
    pub fn onward(&self) -> Spans {
        Spans(Vec::from_iter(self.spans.0.first().map(|span| span.start..u64::MAX)))
    }

    /// Whether the event starts inside.
    pub fn add(&mut self, step: &Step) -> bool {
        self.tally.add_time(step.slot, Activity::OwnCode, self.spans.overlap(&step.gap()));
        let ticks = self.spans.overlap(&(step.event.start..step.end()));
        let is_inside = self.spans.contains(step.event.start);
        if is_inside {
            self.tally.add(step, ticks);
            let counts = self.counts.entry(step.slot).or_default();
            counts.submissions.0 +=
                u64::from(step.is_launch() || matches!(step.kind, Kind::Copy(_) | Kind::Fill));
            counts.waits.0 += u64::from(step.kind.is_wait());
        } else if let Some(activity) = step.activity {
            self.tally.add_time(step.slot, activity, ticks);
        }
        is_inside
    }

    /// Rows as the shim would have kept them. A failed call has one for its time and one for its status.
    pub fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for ((slot, packed), sum) in &self.tally.rows {
            let Some(key) = RowKey::unpack(*packed).filter(|key| key.function != CONSOLE) else {
                continue;
            };
            let timed = (key.class == Class::Status).then_some(RowKey {
                class: Class::Call,
                subject: 0,
                ..key
            });
            for key in timed.into_iter().chain([key]) {
                let row = Row::default();
                row.key.set(key.pack());
                row.slot.set(*slot);
                row.count.set(sum.count);
                row.ticks.set(sum.ticks);
                row.amount.set(sum.bytes);
                rows.push(row);
            }
        }
        rows
    }

    /// The failures inside, with what the whole run's record says of each. A quick query's failure
    /// is not on the timeline, and is kept if it first happened inside.
    pub fn failures(
        &self,
        inside: Vec<Failure>,
        mut whole: Vec<Failure>,
        clock: &Clock,
    ) -> Vec<Failure> {
        let mut described = Vec::new();
        for failure in inside {
            let is_same =
                |it: &mut Failure| it.function == failure.function && it.status == failure.status;
            let first =
                whole.extract_if(.., is_same).reduce(|a, b| if b.count > a.count { b } else { a });
            described.push(
                first.map(|first| Failure { count: failure.count, ..first }).unwrap_or(failure),
            );
        }
        whole.retain(|it| it.first.is_some_and(|first| self.spans.contains(clock.ticks_at(first))));
        described.extend(whole);
        described
    }

    /// The stalls inside, each put down to the stream that its descriptor mostly was.
    pub fn console(&self, mut streams: Vec<Console>, clock: &Clock) -> Vec<Console> {
        streams.sort_by_key(|stream| (stream.fd, std::cmp::Reverse(stream.blocked)));
        streams.dedup_by_key(|stream| stream.fd);
        for stream in &mut streams {
            let key = RowKey::new(Class::Call, CONSOLE, false, stream.fd.into()).pack();
            let sums =
                || self.tally.rows.iter().filter(|((_, own), _)| *own == key).map(|(_, sum)| sum);
            stream.writes = sums().map(|sum| Count(sum.count)).sum();
            stream.bytes = sums().map(|sum| Bytes(sum.bytes)).sum();
            stream.blocked = sums().map(|sum| clock.duration(sum.ticks)).sum();
        }
        streams.retain(|stream| stream.writes.0 > 0);
        streams
    }

    /// The GPU is taken to have been as idle as it was between the marks around the window.
    pub fn cut(&self, slot: u64, thread: &mut Thread, clock: &Clock) -> Option<()> {
        let whole = thread.span.take()?;
        let ticks = clock.ticks_at(whole.start)..clock.ticks_at(whole.end);
        let inside = self.spans.within(&ticks).reduce(|first, last| first.start..last.end);
        thread.span =
            inside.map(|span| clock.after_anchor(span.start)..clock.after_anchor(span.end));
        let span = thread.span.clone().unwrap_or(whole.end..whole.end);
        let before =
            thread.marks.iter().rfind(|mark| mark.at <= span.start).copied().unwrap_or_default();
        let last = Mark { exposed: thread.exposed, judged: thread.spent, ..Mark::default() };
        let after = thread.marks.iter().find(|mark| mark.at >= span.end).copied().unwrap_or(last);
        let (spent, earlier) = (self.tally.spent(slot, clock), thread.spent);
        let scaled =
            |part: Spent| Spent::from_fn(|it| spent[it].times(part[it].share_of(earlier[it])));
        let overall = scaled(thread.exposed);
        thread.exposed = Spent::from_fn(|it| match after.judged[it] - before.judged[it] {
            Nanos::ZERO => overall[it],
            judged => {
                spent[it].times((after.exposed[it] - before.exposed[it]).share_of(judged).min(1.0))
            }
        });
        let idle = scaled(thread.idle);
        thread.idle = Spent::from_fn(|it| idle[it].min(thread.exposed[it]));
        thread.unjudged = scaled(thread.unjudged);
        thread.spent = spent;
        thread.startup = thread.startup - (span.start - whole.start);
        let Counts { submissions, waits } = self.counts.get(&slot).copied().unwrap_or_default();
        (thread.submissions, thread.waits) = (submissions, waits);
        thread.marks.retain(|mark| span.contains(&mark.at));
        thread.in_flight.take_if(|_| !self.is_open_ended);
        Some(())
    }
}
