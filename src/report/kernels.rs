//! Kernels and graphs, summed over the processes.

use super::GpuFigures;
use crate::names::demangle;
use crate::rules::kernels::is_compiled_at_start;
use crate::rules::occupancy::{self, Limit};
use crate::sites::Site;
use crate::trace::gpu_time::GpuTime;
use crate::trace::model::{Launches, Process, Stack, Target};
use crate::units::{Count, Nanos};
use cuwhy_format::definition::Shape;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const OTHER: &str = "(other)";
const MOST_SHAPES: usize = 32;
/// Looking up a site can mean reading a large binary's debug information.
pub const MOST_SITES: usize = 32;

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub launches: Count,
    pub captured: Count,
    /// How often it ran inside a graph.
    pub replayed: Count,
    pub host_ns: Nanos,
    #[serde(flatten)]
    pub gpu: GpuFigures,
    /// Of its costliest shape.
    #[serde(flatten)]
    pub facts: Facts,
    pub site: Option<Site>,
    pub devices: BTreeSet<u32>,
    /// The most frequent. The rest share an entry with no dimensions.
    pub shapes: Vec<ShapeCount>,
}

#[derive(Default, PartialEq, Serialize)]
pub struct Facts {
    pub registers: Option<u32>,
    pub shared_bytes: Option<u32>,
    pub local_bytes: Option<u32>,
    pub occupancy: Option<f64>,
    pub occupancy_limit: Option<Limit>,
    /// Of the machine code that ran, such as "sm_90".
    pub architecture: Option<String>,
    /// What its image held, such as "sm_75" and "compute_75".
    pub built_for: Option<Vec<String>>,
    pub debug: Option<bool>,
    pub compiled_at_start: Option<bool>,
    pub toolkit: Option<String>,
}

#[derive(Serialize)]
pub struct ShapeCount {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub dynamic_shared_bytes: Option<u32>,
    pub launches: Count,
    pub replayed: Count,
    #[serde(flatten)]
    pub gpu: GpuFigures,
    pub occupancy: Option<f64>,
}

type Group<'a> = [(&'a Launches, &'a Process)];

fn count(group: &Group, part: fn(&Launches) -> Count) -> Count {
    group.iter().map(|(launches, _)| part(launches)).sum()
}

fn time(launches: &Launches) -> Option<GpuTime> {
    launches.gpu.into_iter().chain(launches.in_graphs).sum()
}

/// Launches with no time, in a process that was not timed, are taken to be like the rest.
fn gpu(group: &Group) -> GpuFigures {
    let known = group.iter().filter_map(|(launches, _)| time(launches)).sum::<Option<GpuTime>>();
    let untimed = count(group, |it| if it.gpu.is_none() { it.count } else { Count::ZERO });
    let timed = count(group, |it| it.count) - untimed;
    let rest = known
        .filter(|_| untimed.0 > 0 && timed.0 > 0)
        .map(|it| it.scaled(untimed, timed).as_guess());
    GpuFigures::of(known.into_iter().chain(rest).sum())
}

fn shapes(group: &Group) -> Vec<ShapeCount> {
    let mut shapes: BTreeMap<Option<Shape>, Vec<_>> = BTreeMap::new();
    for entry in group.iter().filter(|(it, _)| (it.count + it.replayed).0 > 0) {
        shapes.entry(entry.0.shape).or_default().push(*entry);
    }
    let mut shapes: Vec<_> = shapes.into_iter().collect();
    shapes.sort_by_key(|(shape, group)| {
        (shape.is_none(), Reverse(count(group, |it| it.count + it.replayed)))
    });
    if shapes.len() > MOST_SHAPES {
        let rest = shapes.drain(MOST_SHAPES - 1..).flat_map(|(_, group)| group).collect();
        shapes.push((None, rest));
    }
    let describe = |(shape, group): (Option<Shape>, Vec<(&Launches, &Process)>)| ShapeCount {
        grid: shape.map(|shape| shape.grid),
        block: shape.map(|shape| shape.block).filter(|block| *block != [0; 3]),
        dynamic_shared_bytes: shape.map(|shape| shape.dynamic_shared_bytes),
        launches: count(&group, |it| it.count),
        replayed: count(&group, |it| it.replayed),
        gpu: gpu(&group),
        occupancy: shape
            .and(group.iter().find_map(|(it, process)| occupancy::of(it, process)))
            .map(|it| it.theoretical),
    };
    shapes.into_iter().map(describe).collect()
}

fn facts(launches: &Launches, process: &Process) -> Option<Facts> {
    let (build, found) = (launches.build.as_ref()?, occupancy::of(launches, process));
    let code = build.code.as_ref();
    let built_for = code.map(|code| -> Vec<_> {
        let machine = code.machine.iter().map(|it| format!("sm_{it}"));
        machine.chain(code.ptx.map(|it| format!("compute_{it}"))).collect()
    });
    Some(Facts {
        registers: build.registers,
        shared_bytes: build.shared_bytes,
        local_bytes: build.local_bytes,
        occupancy: found.map(|it| it.theoretical),
        occupancy_limit: found.and_then(|it| it.limit),
        architecture: build.architecture.filter(|it| *it > 0).map(|it| format!("sm_{it}")),
        built_for: built_for.filter(|all| !all.is_empty()),
        debug: code.map(|code| code.is_debug),
        compiled_at_start: is_compiled_at_start(launches, process),
        toolkit: code
            .and_then(|code| code.toolkit)
            .map(|(major, minor)| format!("{major}.{minor}")),
    })
}

fn grouped(processes: &[Process]) -> BTreeMap<&Target, Vec<(&Launches, &Process)>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for process in processes {
        for launches in &process.launches {
            groups.entry(&launches.target).or_default().push((launches, process));
        }
    }
    groups
}

fn name(target: &Target) -> Option<String> {
    let Target::Kernel(name) = target else { return None };
    Some(name.as_deref().map_or(OTHER.into(), demangle::kernel))
}

pub fn kernels(processes: &[Process], mut site: impl FnMut(&Stack) -> Option<Site>) -> Vec<Kernel> {
    let sum = |(target, mut group): (&Target, Vec<(&Launches, &Process)>)| {
        group.sort_by_key(|(it, _)| Reverse((time(it).map(|it| it.total), it.count + it.replayed)));
        let kernel = Kernel {
            name: name(target)?,
            launches: count(&group, |it| it.count),
            captured: count(&group, |it| it.captured),
            replayed: count(&group, |it| it.replayed),
            host_ns: group.iter().map(|(launches, _)| launches.host).sum(),
            gpu: gpu(&group),
            facts: group.iter().find_map(|(it, process)| facts(it, process)).unwrap_or_default(),
            site: None,
            devices: group.iter().filter_map(|(launches, _)| launches.device).collect(),
            shapes: shapes(&group),
        };
        Some((kernel, group.iter().find_map(|(launches, _)| launches.site.clone())))
    };
    let mut kernels: Vec<_> = grouped(processes).into_iter().filter_map(sum).collect();
    kernels.sort_by_key(|(kernel, _)| Reverse((kernel.gpu.gpu_ns, kernel.host_ns)));
    for (kernel, stack) in kernels.iter_mut().take(MOST_SITES) {
        kernel.site = stack.as_ref().and_then(&mut site);
    }
    kernels.into_iter().map(|(kernel, _)| kernel).collect()
}

#[derive(Serialize)]
pub struct Graph {
    pub launches: Count,
    pub host_ns: Nanos,
    /// How many kernels each launch runs.
    pub kernels: Option<Count>,
    pub kernel_names: Option<BTreeMap<String, Count>>,
    #[serde(flatten)]
    pub gpu: GpuFigures,
}

/// Processes that run the same program launch their graphs in the same order.
pub fn graphs(processes: &[Process]) -> Vec<Graph> {
    let sum = |group: Vec<(&Launches, &Process)>| {
        let nodes = group.iter().find_map(|(launches, _)| launches.nodes.as_ref());
        let names = nodes.map(|nodes| {
            let mut names: BTreeMap<_, Count> = BTreeMap::new();
            nodes.iter().for_each(|(target, count)| {
                *names.entry(name(target).unwrap_or_default()).or_default() += *count
            });
            names
        });
        Graph {
            launches: count(&group, |it| it.count),
            host_ns: group.iter().map(|(launches, _)| launches.host).sum(),
            kernels: names.as_ref().map(|names| names.values().copied().sum()),
            kernel_names: names,
            gpu: gpu(&group),
        }
    };
    let graphs =
        grouped(processes).into_iter().filter(|(target, _)| matches!(target, Target::Graph(_)));
    graphs.map(|(_, group)| sum(group)).collect()
}
