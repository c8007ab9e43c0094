//! Joins a process's launch rows, GPU timings and graphs into one entry for each kernel and shape.

use super::blocks::Clock;
use super::definitions::Definitions;
use super::gpu_time::{GpuTime, Measured};
use super::model::{Launches, Target};
use super::survey::Survey;
use super::totals::{LaunchRow, Sites};
use crate::units::{Count, Nanos};
use cuwhy_format::definition::Shape;
use cuwhy_format::row::{Class, RowKey};
use cuwhy_format::timing::Timed;
use std::collections::{BTreeMap, HashMap};

pub type Timings = HashMap<Timed, Measured>;

/// The build and the device follow.
type Key = (Target, Option<Shape>, u32, Option<u32>);

#[derive(Default)]
struct Entry {
    count: Count,
    captured: Count,
    replayed: Count,
    once: Count,
    host: Nanos,
    first: Nanos,
    measured: Measured,
    /// The launches in the whole run, which `count` is too unless a part of it was asked for.
    whole_count: Count,
    by_queue: BTreeMap<u16, Count>,
    keys: Vec<u64>,
    nodes: Vec<(u32, u32)>,
}

pub struct Sources<'a> {
    pub names: &'a Definitions,
    pub clock: &'a Clock,
    pub timings: &'a Timings,
    pub sites: &'a Sites,
    pub survey: &'a Survey,
    /// By launch definition: how many in the whole run, and how many in the warm-up.
    pub whole: &'a HashMap<u32, Count>,
    pub warm_up: &'a HashMap<u32, Count>,
}

fn key(launch: u32, function: u16, names: &Definitions) -> Key {
    let known = names.launches.get(&launch);
    let device = known.and_then(|it| names.queues.get(&it.queue)?.device);
    (
        names.target(launch, function),
        known.and_then(|it| it.shape),
        known.map_or(0, |it| it.build),
        device,
    )
}

pub fn join(rows: &[LaunchRow], sources: &Sources) -> Vec<Launches> {
    let Sources { names, clock, timings, .. } = *sources;
    let mut entries: BTreeMap<Key, Entry> = BTreeMap::new();
    let mut met = std::collections::HashSet::new();
    for LaunchRow { key: row, count, host } in rows {
        let launch = row.subject;
        let entry = entries.entry(key(launch, row.function, names)).or_default();
        let packed = RowKey::new(row.class, row.function, false, launch).pack();
        entry.host += *host;
        entry.keys.push(packed);
        let first = sources.survey.seen.get(&packed).map(|seen| seen.first.end - seen.first.start);
        entry.first = entry.first.max(clock.duration(first.unwrap_or(0)));
        if row.class == Class::Captured {
            entry.captured += *count;
            continue;
        }
        entry.count += *count;
        *entry.by_queue.entry(names.launches.get(&launch).map_or(0, |it| it.queue)).or_default() +=
            *count;
        if met.insert(launch) {
            entry.whole_count += sources.whole.get(&launch).copied().unwrap_or_default();
            entry.once += sources.warm_up.get(&launch).copied().unwrap_or_default();
            timings.get(&Timed::Launch(launch)).inspect(|measured| entry.measured.add(measured));
            entry.nodes = names.nodes(launch).to_vec();
        }
    }
    let replays: Vec<_> = (entries.values())
        .flat_map(|graph| {
            graph.nodes.iter().map(|(node, times)| (*node, graph.count.times((*times).into())))
        })
        .collect();
    for (node, count) in replays {
        entries.entry(key(node, 0, names)).or_default().replayed += count;
    }
    describe(entries, sources)
}

/// CUPTI's totals, which know only a kernel's name and shape: as launched, and in graphs.
fn exact_times(sources: &Sources) -> BTreeMap<(Target, Option<Shape>), [Measured; 2]> {
    let mut exact: BTreeMap<_, [Measured; 2]> = BTreeMap::new();
    for (timed, measured) in sources.timings.iter().filter(|(_, it)| it.exact_total().is_some()) {
        if let Timed::Launch(launch) | Timed::Node(launch) = timed {
            let (target, shape, ..) = key(*launch, 0, sources.names);
            exact.entry((target, shape)).or_default()[usize::from(matches!(timed, Timed::Node(_)))]
                .add(measured);
        }
    }
    exact
}

fn describe(entries: BTreeMap<Key, Entry>, sources: &Sources) -> Vec<Launches> {
    let Sources { names, clock, .. } = *sources;
    let exact = exact_times(sources);
    let mut alike: BTreeMap<_, (Count, Count)> = BTreeMap::new();
    let mut by_target: BTreeMap<_, Measured> = BTreeMap::new();
    for ((target, shape, ..), entry) in &entries {
        let counts = alike.entry((target.clone(), *shape)).or_default();
        *counts = (counts.0 + entry.whole_count, counts.1 + entry.replayed);
        by_target.entry(target.clone()).or_default().add(&entry.measured);
    }
    let describe = |((target, shape, build, device), entry): (Key, Entry)| {
        let like = (target.clone(), shape);
        let ((launched, replayed), exact) = (alike[&like], exact.get(&like));
        let sampled = entry
            .measured
            .total(entry.whole_count, None)
            .map(|it| it.scaled(entry.count, entry.whole_count));
        // Each launch has its own record, so sharing the total among devices keeps the sum exact.
        let share = |time: GpuTime, part, whole| GpuTime {
            is_estimate: time.is_estimate || entry.count != entry.whole_count,
            ..time.scaled(part, whole)
        };
        let measured = exact
            .and_then(|[direct, _]| direct.total(launched, None))
            .map(|it| share(it, entry.count, launched));
        let guess = || by_target[&target].total(entry.count, None).map(GpuTime::as_guess);
        let gpu = measured.filter(|it| !it.is_estimate).or(sampled).or(measured).or_else(guess);
        let in_graphs = exact
            .and_then(|[_, nodes]| nodes.total(replayed, None))
            .map(|it| share(it, entry.replayed, replayed));
        let node = |(node, times): &(u32, u32)| (names.target(*node, 0), Count((*times).into()));
        let build = names.builds.get(&build).cloned();
        Launches {
            gpu: gpu.filter(|_| entry.count.0 > 0),
            in_graphs: in_graphs.filter(|_| entry.replayed.0 > 0),
            looped: entry.count - entry.once,
            by_queue: entry.by_queue,
            loading: entry.first.max(clock.duration(build.as_ref().map_or(0, |it| it.load_ticks))),
            site: sources.sites.heaviest(entry.keys.into_iter(), names).map(|(site, _)| site),
            nodes: matches!(target, Target::Graph(number) if names.graphs.contains_key(&number))
                .then(|| entry.nodes.iter().map(node).collect()),
            target,
            shape,
            build,
            device,
            count: entry.count,
            captured: entry.captured,
            replayed: entry.replayed,
            host: entry.host,
        }
    };
    entries.into_iter().map(describe).collect()
}
