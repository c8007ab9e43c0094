//! What only the timeline can tell of a process: its warm-up, its loop, its frames and a part of it.

use super::blocks::Clock;
use super::course::{Course, Pace, Repeats};
use super::definitions::Definitions;
use super::events::{Events, Span, Spans, length};
use super::frames::Marker;
use super::model::{self, Gaps, Place, Suspect, Timeline};
use super::survey::Survey;
use super::totals::Sites;
use super::window::Window;
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::Thing;
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::{CONSOLE, Pause};
use cuwhy_format::row::RowKey;
use std::cmp::Reverse;
use std::ops::Range;

/// A gap at one place is part of the loop once it has come this often.
const FEWEST_REPEATS: u64 = 8;

fn span_of(pause: &Pause, clock: &Clock) -> Span {
    let start = pause.start_ticks.get().saturating_sub(clock.anchor_ticks);
    start..start.saturating_add(pause.ticks.get())
}

/// The pauses in which neither the process nor a helper of its own was computing or writing, and those after
/// its last launch, in which it was winding up.
pub fn idle_spans(
    pauses: &[Pause],
    busy_helpers: &[Range<Nanos>],
    survey: &Survey,
    clock: &Clock,
) -> Spans {
    let helpers = Spans::new(
        busy_helpers.iter().map(|it| clock.ticks_at(it.start)..clock.ticks_at(it.end)).collect(),
    );
    let idle = |pause: &Pause| {
        let span = span_of(pause, clock);
        let (start, ticks) = (span.start, length(&span));
        let stalled = survey.stalled_in_pauses.get(&start).copied().unwrap_or(0).min(ticks);
        let is_quiet = pause.cpu_ticks.get().max(helpers.overlap(&span)).max(stalled) < ticks / 2;
        let is_winding_up = survey.last_work().is_some_and(|last| start >= last);
        (is_quiet || is_winding_up).then_some(start..span.end.saturating_sub(stalled))
    };
    Spans::new(pauses.iter().filter_map(idle).collect())
}

pub struct Walked<'a> {
    pub survey: Survey,
    pub course: Course<'a>,
    pub marker: Option<Marker>,
}

pub fn survey(
    events: &mut Events,
    names: &Definitions,
    (pauses, clock): (&[Pause], &Clock),
    mut window: Option<&mut Window>,
) -> Survey {
    let mut survey = Survey::default();
    let mut pauses: Vec<_> = pauses.iter().map(|pause| span_of(pause, clock)).collect();
    pauses.sort_by_key(|span| span.start);
    events.walk(|step| {
        if step.event.function == CONSOLE {
            survey.add_write(step, &pauses);
        }
        if window.as_mut().is_none_or(|window| window.add(step)) {
            survey.add(step, names);
        }
    });
    survey
}

pub fn walk<'a>(
    events: &mut Events,
    (mut survey, names): (Survey, &Definitions),
    clock: &Clock,
    idle: &'a Spans,
    window: Option<&Window>,
    frame: Option<&str>,
    is_in_call: bool,
) -> Walked<'a> {
    // Whoever names a part of the run means all of it.
    let main_loop = if window.is_some() { 0..u64::MAX } else { survey.main_loop(names) };
    let mut marker = match frame {
        Some(name) => Marker::named(name, &survey, names),
        None => Marker::infer(&survey, names, &main_loop),
    };
    let firsts = survey.first_launches(names).into_values().map(|first| first.start).collect();
    let mut course = Course::new(
        main_loop,
        idle,
        firsts,
        survey.fault.or(is_in_call.then_some(u64::MAX)),
        clock.ticks_in(Nanos::micros(1)),
        names.has_python,
    );
    events.walk(|step| {
        if window.as_ref().is_none_or(|window| window.spans.contains(step.event.start)) {
            course.add(step);
            marker.iter_mut().for_each(|marker| marker.add(step));
        }
    });
    Walked { survey, course, marker }
}

pub struct Names<'a> {
    pub clock: &'a Clock,
    pub names: &'a Definitions,
    pub sites: &'a Sites,
}

impl Names<'_> {
    /// A site is given only where most of the call's time came from it.
    fn place(&self, packed: u64) -> Option<Place> {
        let key = RowKey::unpack(packed)?;
        let call = if key.function == CONSOLE {
            "a console write".into()
        } else {
            self.names.function(key.function)?.name.clone()
        };
        let site = self.sites.heaviest(std::iter::once(packed), self.names);
        Some(Place {
            call,
            subject: key.subject,
            site: site.filter(|(_, share)| *share >= 2.0 / 3.0).map(|(site, _)| site),
        })
    }

    /// `own` is the own code of the whole loop, which has `scale` times the events that were kept.
    pub fn pace(&self, pace: &Pace, own: Nanos, scale: f64) -> model::Pace {
        let time = |ticks| self.clock.duration(ticks);
        // One long gap among them may be an accident of scheduling.
        let usual = |it: &Repeats| {
            time(it.ticks - it.longest).times(it.count as f64 / (it.count - 1) as f64)
        };
        let ends_in_loading = |(_, after): &(u64, u64)| {
            let function = RowKey::unpack(*after).and_then(|key| self.names.function(key.function));
            function.is_some_and(|it| it.kind.thing() == Some((Thing::Module, true)))
        };
        let expected = time(pace.gap_ticks).times(scale);
        let unseen = if scale > 1.0 { own - expected.times(1.25) } else { Nanos::ZERO };
        let all = time(pace.gap_ticks).times(1.0 + unseen.share_of(expected));
        let mut repeated: Vec<_> =
            pace.long_gaps.iter().filter(|(_, it)| it.count >= FEWEST_REPEATS).collect();
        repeated.sort_by_key(|(keys, it)| Reverse((usual(it), **keys)));
        let (compiling, work): (Vec<_>, _) =
            repeated.into_iter().partition(|(keys, _)| ends_in_loading(keys));
        let gaps = |repeated: &[(&(u64, u64), &Repeats)]| {
            let ((before, after), it) = repeated.first()?;
            let share =
                repeated.iter().map(|(_, it)| usual(it)).sum::<Nanos>().share_of(all).min(1.0);
            Some(Gaps {
                share,
                from: self.place(*before)?,
                to: self.place(*after)?,
                count: Count(it.count),
                time: usual(it),
                longest: time(it.longest),
            })
        };
        let copies = pace.mergeable.iter().max_by_key(|(key, it)| (it.ticks, **key));
        model::Pace {
            dispatch_share: time(pace.short_gap_ticks).share_of(all).min(1.0),
            unseen_share: unseen.share_of(own),
            work: gaps(&work),
            lesser_work: work.get(1..).and_then(gaps),
            compiling: gaps(&compiling),
            mergeable_copies: copies
                .and_then(|(key, it)| Some((self.place(*key)?, Count(it.count), time(it.ticks)))),
        }
    }

    pub fn timeline(&self, walked: &Walked, dropped: Count, scale: f64) -> Timeline {
        let (clock, names, survey) = (self.clock, self.names, &walked.survey);
        let resolve = |(event, thread): &(Event, u64)| {
            let is_console = event.function == CONSOLE;
            Some(model::Event {
                start: clock.after_anchor(event.start),
                duration: clock.duration(event.ticks),
                thread: *thread,
                function: if is_console { None } else { Some(names.function(event.function)?) },
                queue: names.queues.get(&event.queue).copied().filter(|_| !is_console),
                target: match event.detail {
                    Detail::Launched(launch) => Some(names.target(launch, event.function)),
                    _ => None,
                },
                bytes: event.detail.transfer().map(|(_, bytes)| Bytes(bytes)),
                status: if let Detail::Failed(status) = event.detail { status } else { 0 },
            })
        };
        let mut suspects = walked.course.suspects.clone();
        suspects.sort_unstable_by(|a, b| b.cmp(a));
        let suspect = |(_, launch, _, key): (u64, u32, u16, u64)| Suspect {
            target: names.target(launch, 0),
            shape: names.launches.get(&launch).and_then(|it| it.shape),
            site: self.sites.heaviest(std::iter::once(key), names).map(|(site, _)| site),
        };
        Timeline {
            events: Count(survey.events),
            dropped,
            scale,
            span: survey.span.as_ref().map(|span| self.moments(span)),
            last_launch: survey.last_launch.map(|ticks| clock.after_anchor(ticks)),
            longest: survey.longest.iter().filter_map(resolve).collect(),
            suspects: suspects.into_iter().map(suspect).collect(),
        }
    }

    pub fn moments(&self, span: &Span) -> Range<Nanos> {
        self.clock.after_anchor(span.start)..self.clock.after_anchor(span.end)
    }
}
