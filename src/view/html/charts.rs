//! Frame times, the lead thread's time and the GPUs' use over the run, for `charts.js` to draw.

use super::document::data;
use super::parts::{key, left_out, process_name, tone, zoom_controls};
use super::timeline::describe;
use crate::names::{self, cut};
use crate::report::excerpts::{Excerpt, Subject};
use crate::report::{Device, GpuReading, Neighbour, Report};
use crate::units::Nanos;
use crate::view::words::COMMAND_WIDTH;
use cuwhy_format::ledger::Activity;
use maud::{Html, html};
use serde::Serialize;
use std::ops::Range;

const MOST_DEVICES: usize = 8;
const MOST_NEIGHBOURS: usize = 32;

#[derive(Serialize)]
struct Chart {
    title: String,
    kind: &'static str,
    periods: Vec<Range<Nanos>>,
    series: Vec<Series>,
    marks: Vec<Mark>,
    /// The marks' name in the legend.
    #[serde(skip)]
    marked: String,
}

#[derive(Serialize)]
struct Series {
    name: &'static str,
    tone: &'static str,
    values: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct Mark {
    #[serde(flatten)]
    time: Range<Nanos>,
    tone: &'static str,
    text: String,
}

fn frame_times(report: &Report) -> Option<Chart> {
    let frames = report.frames.as_ref()?;
    let (start, periods) = (report.processes[frames.process].start_ns, &frames.periods);
    let means = periods.iter().map(|it| Some(it.mean_ns.0 as f64)).collect();
    let worsts = periods.iter().map(|it| Some(it.worst_ns.0 as f64)).collect();
    let series = match periods.iter().any(|it| it.count.0 > 1) {
        true => vec![
            Series { name: "mean", tone: "accent", values: means },
            Series { name: "worst", tone: "own-code", values: worsts },
        ],
        false => vec![Series { name: "frame", tone: "accent", values: means }],
    };
    let stall = |excerpt: &Excerpt| {
        let (_, text) = describe(excerpt, report, frames.process)?;
        matches!(excerpt.subject, Subject::Frame { is_stall: true, .. }).then(|| Mark {
            time: excerpt.focus.clone(),
            tone: "error",
            text,
        })
    };
    let marker = cut(&frames.marker, 80);
    Some(Chart {
        title: format!("Frame time{} (by {marker})", process_name(report, frames.process)),
        kind: "times",
        periods: periods.iter().map(|it| start + it.start_ns..start + it.end_ns).collect(),
        series,
        marks: report.excerpts.iter().flat_map(|it| &it.all).filter_map(stall).collect(),
        marked: "the worst stalls".into(),
    })
}

fn activities(report: &Report) -> Option<Chart> {
    let index = report.excerpts.as_ref()?.process;
    let (start, periods) = (report.processes[index].start_ns, &report.processes[index].periods);
    let series = |activity: Activity| {
        let shares = periods.iter().map(|period| {
            let total: Nanos = period.time_ns.values().copied().sum();
            (total.0 > 0).then(|| (period.time_ns[&activity].share_of(total) * 1e3).round() / 10.0)
        });
        Series { name: names::activity(activity), tone: tone(activity), values: shares.collect() }
    };
    Some(Chart {
        title: format!("The lead thread{}", process_name(report, index)),
        kind: "stack",
        periods: periods.iter().map(|it| start + it.start_ns..start + it.end_ns).collect(),
        series: Activity::ALL.into_iter().map(series).filter(Series::is_ever_seen).collect(),
        marks: Vec::new(),
        marked: String::new(),
    })
}

impl Series {
    fn is_ever_seen(&self) -> bool {
        self.values.iter().flatten().any(|value| *value > 0.0)
    }
}

pub fn neighbour_name(it: &Neighbour) -> String {
    format!("{} (pid {})", cut(it.name.as_deref().unwrap_or("a process"), COMMAND_WIDTH), it.pid)
}

fn gpu_use(device: &Device, number: Option<usize>) -> Option<Chart> {
    let periods = device.periods.as_ref()?;
    let series = |name, tone, part: fn(&GpuReading) -> Option<u32>| {
        let values = periods.iter().map(|it| part(&it.reading).map(f64::from)).collect();
        Series { name, tone, values }
    };
    let limits = [
        series("held back by power", "memory", |it| it.throttled_by_power_percent),
        series("held back by heat", "error", |it| it.throttled_by_heat_percent),
    ];
    let busy = series("busy", "launch", |it| it.use_percent);
    let neighbours = device.neighbours.as_deref().unwrap_or_default();
    let mark = |it: &Neighbour| Mark {
        time: it.start_ns..it.end_ns,
        tone: "warning",
        text: format!("Shared with {}", neighbour_name(it)),
    };
    let number = number.map(|it| format!(" #{it}")).unwrap_or_default();
    Some(Chart {
        title: format!(
            "Use of GPU{number} ({})",
            cut(device.name.as_deref().unwrap_or("unnamed"), 80)
        ),
        kind: "percentages",
        periods: periods.iter().map(|it| it.start_ns..it.end_ns).collect(),
        series: [busy].into_iter().chain(limits.into_iter().filter(Series::is_ever_seen)).collect(),
        marks: neighbours.iter().take(MOST_NEIGHBOURS).map(mark).collect(),
        marked: match neighbours {
            [one] => format!("shared with {}", neighbour_name(one)),
            all => format!("shared with {} other processes", all.len()),
        },
    })
}

fn charts_of(report: &Report) -> impl Iterator<Item = Chart> {
    let mut devices: Vec<_> = report.devices.iter().zip(1..).collect();
    devices.sort_by_key(|(it, _)| it.neighbours.as_ref().is_none_or(Vec::is_empty));
    let is_one = devices.len() == 1;
    let gpus = devices
        .into_iter()
        .filter_map(move |(it, number)| gpu_use(it, (!is_one).then_some(number)));
    let all =
        frame_times(report).into_iter().chain(activities(report)).chain(gpus.take(MOST_DEVICES));
    all.filter(|chart| !chart.periods.is_empty() && !chart.series.is_empty())
}

/// Each run comes with what starts its titles.
pub fn charts(runs: &[(&str, &Report)]) -> Option<Html> {
    let mut charts: Vec<_> =
        runs.iter().flat_map(|(run, it)| charts_of(it).map(move |chart| (run, chart))).collect();
    charts.sort_by_key(|(_, chart)| std::cmp::Reverse(chart.kind));
    let periods = || charts.iter().flat_map(|(_, chart)| &chart.periods);
    let (start, end) = (periods().map(|it| it.start).min()?, periods().map(|it| it.end).max()?);
    Some(html! {
        .card.charts data-start=(start.0) data-end=(end.0) {
            @for (run, chart) in &charts {
                figure {
                    figcaption {
                        h3 { (run) (chart.title) }
                        ul.legend {
                            @for it in &chart.series { (key(it.tone, it.name)) }
                            @if let Some(mark) = chart.marks.first() {
                                (key(mark.tone, &chart.marked))
                            }
                        }
                    }
                    .plot tabindex="0" {}
                    (data(&serde_json::json!(chart)))
                }
            }
            @for (run, report) in runs {
                @let monitored = report.devices.iter().filter(|it| it.periods.is_some()).count();
                @let framed = report.frames.as_ref().map(|it| &report.processes[it.process]);
                @if framed.is_some_and(|it| it.timeline.dropped.0 > 0) {
                    p.faint { (run) "Frame times are missing where the timeline was dropped." }
                }
                @if monitored == 0 { p.faint { (run) "The GPU's use was not observed." } }
                (left_out(MOST_DEVICES, monitored, "GPUs"))
            }
            (zoom_controls())
        }
    })
}
