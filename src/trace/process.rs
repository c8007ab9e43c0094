//! Reads one process's file.

use super::blocks::{Blocks, Clock};
use super::contents::Contents;
use super::definitions::Definitions;
use super::durations::Durations;
use super::events::{Events, Spans};
use super::launches::{self, Timings};
use super::model::{Calls, Origin, Process, State, Thread, Transfers};
use super::runs::Runs;
use super::timeline::{self, Names, Walked};
use super::totals::{Raw, Sites, Totals};
use super::window::Window;
use super::{frames, threads};
use crate::units::{Bytes, Count, Nanos};
use anyhow::{Result, ensure};
use cuwhy_format::api::{FunctionId, Kind};
use cuwhy_format::definition::{Area, Function, Gap};
use cuwhy_format::event::Route;
use cuwhy_format::layout::{BLOCK_BYTES, CONSOLE, Header};
use cuwhy_format::ledger::Activity;
use cuwhy_format::row::{Class, Row, RowKey};
use cuwhy_format::timing::Timed;
use std::collections::{BTreeMap, HashMap};
use std::fs::TryLockError;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// What the shim adds to a call that it only counts, and beyond the clock reads to one it times.
const COUNTING_COST: Nanos = Nanos(2);
const TIMING_COST: Nanos = Nanos(30);

/// What reading one process needs to know from outside its file.
pub struct Context<'a> {
    pub range: Option<Range<Nanos>>,
    pub frame: Option<&'a str>,
    pub is_redacted: bool,
    pub runs: &'a Runs,
}

pub fn read(path: &Path, context: &Context) -> Result<Process> {
    let file = &super::open_process(path)?;
    let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let _ = file.unlock();
    let mut blocks = Blocks::open(file)?;
    let mut contents = Contents::read(&mut blocks)?;
    let names = Definitions::read(&mut blocks, context.is_redacted)?;
    ensure!(!names.functions.is_empty(), "it is damaged or cut short before its first names");
    let (header, clock, damaged) = (blocks.header.clone(), blocks.clock, blocks.damaged);
    let sites = Sites::new(&contents.weights);
    let mut totals = Totals::join(&contents.raw, &clock, &names);
    let mut threads = settle_threads(&mut contents, totals.has_polled, &sites, &names);

    let anchor = clock.after_anchor(0);
    let moments = threads.values().flat_map(|thread| {
        [
            thread.span.as_ref().map(|span| span.end),
            thread.in_flight.as_ref().map(|(_, since)| *since),
        ]
    });
    let last_seen = moments.flatten().fold(anchor, Nanos::max);
    let (state, end) = match header.exit_ticks.get() {
        0 if is_running => (State::Running, Nanos::now()),
        0 => (State::Stopped, last_seen),
        ticks => (State::Exited, clock.moment(ticks)),
    };

    let life = 0..clock.ticks_at(last_seen);
    let mut window = Window::new(context.range.as_ref(), &names, &clock, &life);
    let until = if is_running { life.end } else { u64::MAX };
    let mut events = Events::new(&mut blocks, &names, until)?;
    window.as_ref().inspect(|window| events.narrow(&window.onward()));
    let survey = timeline::survey(&mut events, &names, (&contents.pauses, &clock), window.as_mut());
    let run = context.runs.of(header.pid.get(), &names.process, last_seen);
    let busy_helpers = run.map_or(&[][..], |run| &run.busy_helpers_unix_ns);
    let idle = timeline::idle_spans(&contents.pauses, busy_helpers, &survey, &clock);
    let mut walked = timeline::walk(
        &mut events,
        (survey, &names),
        &clock,
        &idle,
        window.as_ref(),
        context.frame,
        !contents.in_flight.is_empty(),
    );

    let is_cut = file.metadata()?.len() / (BLOCK_BYTES as u64) < header.blocks.get();
    let damage = damaged + names.damaged + totals.damaged + u64::from(is_cut);
    let whole_counts = launch_counts(&contents.raw.rows);
    let mut console: Vec<_> = std::mem::take(&mut contents.console).into_values().collect();
    let mut rows = std::mem::take(&mut contents.raw.rows);
    if let Some(window) = &window {
        let raw = Raw::from_events(window.rows());
        let whole = std::mem::replace(&mut totals, Totals::join(&raw, &clock, &names));
        totals.failures =
            window.failures(std::mem::take(&mut totals.failures), whole.failures, &clock);
        console = window.console(console, &clock);
        threads.iter_mut().for_each(|(slot, thread)| _ = window.cut(*slot, thread, &clock));
        rows = raw.rows;
    }

    let resolve = Names { clock: &clock, names: &names, sites: &sites };
    let course = &walked.course;
    let warm_spans = Spans::new(
        course.compiles.iter().cloned().chain(Some(0..course.main_loop.start)).collect(),
    );
    let moments =
        |spans: &Spans| -> Vec<_> { spans.0.iter().map(|it| resolve.moments(it)).collect() };
    let selected = window
        .as_ref()
        .map(|it| it.spans.clone())
        .unwrap_or(Spans(Vec::from_iter(Some(0..u64::MAX))));
    let idle_inside =
        moments(&Spans(selected.0.iter().flat_map(|span| idle.within(span)).collect()));
    let (kept, dropped) = (Count(walked.survey.events), Count(header.dropped_events.get()));
    let scale = if window.is_some() { 1.0 } else { (kept + dropped).share_of(kept) };
    for (slot, thread) in &mut threads {
        let warm_until = clock.after_anchor(course.main_loop.start);
        threads::leave_out(thread, course.warm_up.spent(*slot, &clock), warm_until, &idle_inside);
        thread.once = course.once.spent(*slot, &clock);
        let pace = |pace| resolve.pace(pace, thread.looped(Activity::OwnCode), scale);
        thread.pace = course.paces.get(*slot).map(pace).unwrap_or_default();
    }
    let calls = totals.take_calls(&sites, [&course.warm_up, &course.once]);
    let sources = launches::Sources {
        names: &names,
        clock: &clock,
        timings: &contents.timings,
        sites: &sites,
        survey: &walked.survey,
        whole: &whole_counts,
        warm_up: &course.warm_launches,
    };
    let launches = launches::join(&totals.launches, &sources);
    let unseen = window.as_ref().map(|_| events.hole.clone());
    let unselected =
        Spans::new(selected.0.array_windows().map(|[a, b]| a.end..b.start).chain(unseen).collect());
    let skipped = Spans::new(
        [&idle, &unselected]
            .into_iter()
            .flat_map(|it| it.0.clone())
            .chain(course.compiles.clone())
            .collect(),
    );
    let frames = frames(&mut walked, &mut events, &resolve, &skipped, &rows, &threads);

    let misses_events = window.as_ref().map(|window| window.spans.overlap(&events.hole) > 0);
    let gaps =
        gaps(&header, damage, &calls, misses_events).chain(names.gaps.iter().cloned()).collect();
    let (failures, phases) = (totals.failures, totals.phases);
    let mut process = Process {
        origin: Origin {
            path: path.into(),
            range: context.range.clone(),
            is_redacted: context.is_redacted,
            last_ticks: life.end,
        },
        pid: header.pid.get(),
        state,
        born: anchor
            - (Nanos(header.clock.monotonic_ns.get()) - Nanos(header.born_monotonic_ns.get())),
        end: end.max(last_seen),
        peak_rss: Bytes(header.peak_rss_bytes.get()),
        throttled: header.throttled_ns.get().checked_sub(1).map(Nanos),
        device_bytes: Bytes(header.device_bytes.get()),
        peak_device_bytes: Bytes(header.peak_device_bytes.get()),
        gaps,
        threads,
        durations: named_durations(contents.durations, &names, &calls),
        recording_cost: recording_cost(&calls, &clock)
            + clock.duration(header.sampling_ticks.get()),
        transfers: transfers(&calls, &contents.timings, window.is_some()),
        calls,
        launches,
        failures,
        phases,
        console,
        timeline: resolve.timeline(&walked, dropped, scale),
        frames,
        warm_up: moments(&warm_spans),
        idle: idle_inside,
        unselected: moments(&unselected),
        is_part: window.is_some(),
        info: names.process,
        simulated: names.simulated,
        driver_version: names.driver_version,
        runtime_versions: names.runtime_versions,
        is_python: names.has_python,
        devices: names.devices,
        settings: names.settings,
        libraries: names.libraries,
    };
    threads::discount_shared_gpu(&mut process);
    threads::credit_measured_idling(&mut process);
    Ok(process)
}

fn settle_threads(
    contents: &mut Contents,
    has_polled: bool,
    sites: &Sites,
    names: &Definitions,
) -> BTreeMap<u64, Thread> {
    let unsettled = std::mem::take(&mut contents.threads);
    let waiting = unsettled.values().filter(|unsettled| unsettled.thread.waits.0 > 0).count();
    let in_flight: HashMap<_, _> = contents
        .in_flight
        .iter()
        .map(|(slot, function, since)| (*slot, (*function, *since)))
        .collect();
    let settle = |(number, unsettled): (u64, threads::Unsettled)| {
        let others_wait = has_polled || waiting > usize::from(unsettled.thread.waits.0 > 0);
        let mut thread = unsettled.settle(others_wait || in_flight.contains_key(&number));
        let writes = [1, 2].map(|fd| RowKey::new(Class::Call, CONSOLE, false, fd).pack());
        thread.console_site =
            sites.heaviest_in(Some(number), writes.into_iter(), names).map(|(site, _)| site);
        thread.marks = contents.marks.remove(&number).unwrap_or_default();
        thread.marks.sort_by_key(|mark| mark.at);
        thread.in_flight = in_flight
            .get(&number)
            .and_then(|(function, since)| Some((names.function(*function)?, *since)));
        thread.in_flight_site = in_flight.get(&number).and_then(|(function, _)| {
            Some(sites.heaviest_in(Some(number), sites.keys_of(*function), names)?.0)
        });
        (number, thread)
    };
    unsettled.into_iter().map(settle).collect()
}

/// By launch definition.
fn launch_counts(rows: &[Row]) -> HashMap<u32, Count> {
    let mut counts: HashMap<_, Count> = HashMap::new();
    for row in rows {
        if let Some(key) = RowKey::unpack(row.key.get()).filter(|key| key.class == Class::Launch) {
            *counts.entry(key.subject).or_default() += Count(row.count.get());
        }
    }
    counts
}

/// The rows count every frame, even those that the timeline has dropped.
fn frames(
    walked: &mut Walked,
    events: &mut Events,
    resolve: &Names,
    skipped: &Spans,
    rows: &[Row],
    threads: &BTreeMap<u64, Thread>,
) -> Option<super::model::Frames> {
    let marker = walked.marker.take()?;
    let marks_frame = |row: &&Row| {
        let key = RowKey::unpack(row.key.get()).filter(|key| !key.nested);
        key.is_some_and(|key| {
            marker.has_key(RowKey::new(key.class, key.function, false, key.subject).pack())
        })
    };
    let count = rows.iter().filter(marks_frame).map(|row| Count(row.count.get())).sum();
    let start = walked.course.main_loop.start;
    let setting =
        frames::Setting { clock: resolve.clock, names: resolve.names, start, skipped, count };
    frames::measure(marker, events, setting, |slot| {
        threads.get(&slot).map(|it| it.spent - it.once).unwrap_or_default()
    })
}

fn transfers(calls: &[Calls], timings: &Timings, is_part: bool) -> Vec<Transfers> {
    let mut all = BTreeMap::new();
    for calls in calls.iter().filter(|calls| !calls.nested && calls.bytes.0 > 0) {
        let (is_fill, route) = (calls.function.kind == Kind::Fill, Route::unpack(calls.subject));
        if is_fill || matches!(calls.function.kind, Kind::Copy(_)) {
            let (count, looped, bytes, host, gpu) = Default::default();
            let it = all.entry((is_fill, route)).or_insert(Transfers {
                is_fill,
                route,
                count,
                looped,
                bytes,
                host,
                gpu,
            });
            it.count += calls.count - calls.failed;
            it.looped += calls.looped.count;
            it.bytes += calls.bytes;
            it.host += calls.measured;
        }
    }
    for it in all.values_mut() {
        let timed = if it.is_fill { Timed::Fill } else { Timed::Copy }(it.route.pack());
        let time = timings
            .get(&timed)
            .and_then(|measured| measured.total(it.count, it.route.is_large.then_some(it.bytes.0)));
        it.gpu = time.map(|time| if is_part { time.as_guess() } else { time });
    }
    all.into_values().collect()
}

fn named_durations(
    all: BTreeMap<FunctionId, Durations>,
    names: &Definitions,
    calls: &[Calls],
) -> Vec<(Arc<Function>, Durations)> {
    let mut untimed: BTreeMap<&str, Count> = BTreeMap::new();
    for calls in calls.iter().filter(|calls| calls.slot.is_some()) {
        *untimed.entry(&calls.function.name).or_default() += calls.count - calls.timed;
    }
    let name = |(id, mut durations): (FunctionId, Durations)| {
        let function = names.function(id)?;
        durations.add_untimed(untimed.get(function.name.as_str()).copied().unwrap_or_default());
        Some((function, durations))
    };
    all.into_iter().filter_map(name).collect()
}

fn recording_cost(calls: &[Calls], clock: &Clock) -> Nanos {
    let per_timed = clock.read_cost + clock.read_cost + TIMING_COST;
    let cost = |calls: &Calls| {
        let clocked = if calls.own == Nanos::ZERO { Count::ZERO } else { calls.timed };
        COUNTING_COST.times(calls.count.0 as f64) + per_timed.times(clocked.0 as f64)
    };
    calls.iter().map(cost).sum()
}

/// The gaps that show in the file's state, as against those that the shim wrote down.
/// `misses_events` is known for a part of the run.
fn gaps(
    header: &Header,
    damage: u64,
    calls: &[Calls],
    misses_events: Option<bool>,
) -> impl Iterator<Item = Gap> {
    let has_dropped = header.dropped_events.get() != 0 && misses_events.is_none();
    let is_refused = header.space_refused.get() != 0;
    [
        (misses_events.is_some(), Area::Totals, "a part of the run is read from the timeline, which has no nested calls, quick queries or quick writes"),
        (misses_events == Some(true), Area::Timeline, "some of the part that was asked for is no longer in the timeline, so its figures are too low"),
        (damage > 0, Area::Totals, "a trace file is damaged or cut short, so its figures are too low"),
        (header.broken.get() != 0, Area::Totals, "trouble in cuwhy's library stopped part of the recording"),
        (
            calls.iter().any(|calls| calls.slot.is_none()),
            Area::Totals,
            "some calls were counted but not timed, for lack of room or inside a signal handler",
        ),
        (
            has_dropped && is_refused,
            Area::Timeline,
            "the trace could not grow (a full disk, a file size limit, or a folder that moved); totals are whole",
        ),
        (
            has_dropped && !is_refused,
            Area::Timeline,
            "events were dropped, mostly from the middle of the run, to stay within --max-size; totals are whole",
        ),
    ]
    .into_iter()
    .filter(|(applies, ..)| *applies)
    .map(|(_, area, why)| Gap { area, why: why.into() })
}
