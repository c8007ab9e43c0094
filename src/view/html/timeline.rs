//! The excerpts of a timeline, for `timeline.js` to draw.

use super::document::data;
use super::parts::{LONGEST_NAME, key, process_name, tone, zoom_controls};
use crate::names::demangle::short;
use crate::names::{self, cut};
use crate::report::Report;
use crate::report::excerpts::{Excerpt, Lane, Span, Subject, Track};
use crate::units::{Count, Nanos, dimensions};
use cuwhy_format::ledger::Activity;
use maud::{Html, html};
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

const DEFAULT_STREAM: u64 = 1;

/// A stream's handle means nothing to a reader, so it gets its place among `streams`.
fn lane_name(track: Track, streams: &BTreeSet<Track>) -> String {
    match track {
        Track::Phases { thread, .. } => format!("Phases of {thread}"),
        Track::Thread(thread) => format!("Thread {thread}"),
        Track::Console => "Console".into(),
        Track::Stream { device, stream, .. } => {
            let device = device.map(|it| format!(" on device {it}")).unwrap_or_default();
            match stream {
                DEFAULT_STREAM => format!("~ Default stream{device}"),
                _ => format!("~ Stream {}{device}", streams.range(..=track).count()),
            }
        }
    }
}

fn label(span: &Span, track: Track) -> Value {
    let label = &span.label;
    let kernel = label.kernel.as_deref().map(short);
    let (name, tone) = match (track, kernel) {
        (Track::Phases { .. }, _) => (label.name.clone(), "phase"),
        (Track::Stream { .. }, Some(kernel)) => (kernel, "launch"),
        (_, kernel) => (
            kernel.map_or(label.name.clone(), |kernel| format!("{}: {kernel}", label.name)),
            if label.failure.is_some() {
                "error"
            } else {
                tone(label.activity.unwrap_or(Activity::Setup))
            },
        ),
    };
    let details = [
        label.kernel.as_ref().filter(|it| !name.contains(*it)).map(|it| cut(it, LONGEST_NAME)),
        label.failure.as_ref().map(|status| format!("returned {status}")),
        label.is_captured.then(|| "captured into a graph".into()),
        label
            .shape
            .map(|it| format!("grid {}, block {}", dimensions(it.grid), dimensions(it.block))),
        span.bytes.map(|bytes| bytes.to_string()),
    ];
    let detail = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
    json!({ "name": cut(&name, LONGEST_NAME / 2), "detail": detail, "tone": tone })
}

fn drawing(excerpt: &Excerpt, streams: &BTreeSet<Track>) -> Value {
    let (mut labels, mut numbers) = (Vec::new(), HashMap::new());
    let mut lane = |Lane { track, spans }: &Lane| {
        let estimated = matches!(track, Track::Stream { .. });
        let span = |span: &Span| {
            let key = (Arc::as_ptr(&span.label), span.bytes.map(|it| it.0), estimated);
            let number = *numbers.entry(key).or_insert_with(|| {
                labels.push(label(span, *track));
                labels.len() - 1
            });
            let start = span.time.start.0.wrapping_sub(excerpt.window.start.0).cast_signed();
            json!([start, span.time.end - span.time.start, number, span.events])
        };
        let spans: Vec<_> = spans.iter().map(span).collect();
        json!({ "name": lane_name(*track, streams), "estimated": estimated, "spans": spans })
    };
    let lanes: Vec<_> = excerpt.lanes.iter().map(&mut lane).collect();
    let (Range { start, end }, focus) = (&excerpt.window, &excerpt.focus);
    json!({ "start": start, "end": end, "focus": focus, "lanes": lanes, "labels": labels })
}

/// How long its subject took, and a sentence on it.
pub fn describe(excerpt: &Excerpt, report: &Report, process: usize) -> Option<(Nanos, String)> {
    Some(match excerpt.subject {
        Subject::Frame { index, .. } => {
            let frames = report.frames.as_ref()?;
            let (frame, median) = (frames.worst.get(index)?, frames.p50_ns);
            let mut text =
                format!("A frame of {}, against a median of {median}", frame.duration_ns);
            text.extend(frame.phase.as_ref().map(|phase| format!(", in {}", cut(phase, 80))));
            for (cause, index) in frame.causes.iter().zip(0..) {
                let joint = if index == 0 { ':' } else { ',' };
                text +=
                    &format!("{joint} {} +{}", names::activity(cause.activity), cause.excess_ns);
            }
            (frame.duration_ns, text)
        }
        Subject::Event { index } => {
            let event = report.processes[process].timeline.longest.get(index)?;
            let time = event.duration_ns;
            (time, format!("{} took {time} on thread {}", event.call, event.thread))
        }
    })
}

fn spans(excerpt: &Excerpt) -> impl Iterator<Item = &Span> {
    excerpt.lanes.iter().flat_map(|lane| &lane.spans)
}

/// `run` starts its title, on a page of several runs.
pub fn timeline(report: &Report, run: &str) -> Option<Html> {
    let excerpts = report.excerpts.as_ref().filter(|it| !it.all.is_empty())?;
    let (all, process) = (&excerpts.all, excerpts.process);
    let texts: Vec<_> =
        all.iter().map(|it| describe(it, report, process)).collect::<Option<_>>()?;
    let labels = || all.iter().flat_map(spans).map(|span| &span.label);
    let activities: BTreeSet<_> = labels().filter_map(|label| label.activity).collect();
    let tracks = all.iter().flat_map(|it| &it.lanes).map(|lane| lane.track);
    let is_made =
        |it: &Track| matches!(it, Track::Stream { stream, .. } if *stream != DEFAULT_STREAM);
    let streams = tracks.filter(is_made).collect();
    let subjects = if report.frames.is_some() { "worst frames" } else { "longest events" };
    Some(html! {
        .card.timeline {
            .tabs {
                h3 { (run) "Around the " (subjects) (process_name(report, process)) }
                @for ((time, _), number) in texts.iter().zip(1..) {
                    button { (number) ". " (time) }
                }
            }
            @for (excerpt, (_, text)) in all.iter().zip(&texts) {
                p.about hidden {
                    (text) "."
                    span.faint {
                        @if spans(excerpt).any(|span| span.events > Count(1)) {
                            " Events too dense to keep apart are merged."
                        }
                        @if excerpt.lanes_left_out > 0 {
                            @let lanes = Count(excerpt.lanes_left_out as u64);
                            " Left out: " (lanes.of("quieter lane", "quieter lanes")) "."
                        }
                    }
                }
            }
            .tracks tabindex="0" { ul.lanes {} .plot {} }
            ul.legend {
                @for activity in activities { (key(tone(activity), names::activity(activity))) }
                @if labels().any(|label| label.failure.is_some()) { (key("error", "failed")) }
                li.faint {
                    "A gap in a thread is its own code. "
                    "~ Streams are estimated, from mean GPU times and the program's waits; "
                    "work with no GPU time is not drawn."
                }
            }
            (zoom_controls())
            (data(&all.iter().map(|it| drawing(it, &streams)).collect()))
        }
    })
}
