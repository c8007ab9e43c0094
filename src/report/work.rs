//! Kernels, graphs and copies, summed over the processes.

use crate::sites::demangle;
use crate::trace::model::{Launches, Process, Target};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::{Direction, Kind};
use cuwhy_format::definition::Shape;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const OTHER: &str = "(other)";
const MOST_SHAPES: usize = 32;

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub launches: Count,
    pub captured: Count,
    pub host_ns: Nanos,
    pub gpu_ns: Option<Nanos>,
    pub gpu_timing: &'static str,
    pub registers: Option<u32>,
    pub occupancy: Option<f64>,
    pub devices: BTreeSet<u32>,
    /// The most frequent. The rest share an entry with no dimensions.
    pub shapes: Vec<ShapeCount>,
}

#[derive(Serialize)]
pub struct ShapeCount {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub dynamic_shared_bytes: Option<u32>,
    pub launches: Count,
}

fn count(group: &[&Launches], captured: bool) -> Count {
    group
        .iter()
        .filter(|launches| launches.captured == captured)
        .map(|launches| launches.count)
        .sum()
}

fn shapes(group: &[&Launches]) -> Vec<ShapeCount> {
    let mut counts: BTreeMap<Option<Shape>, Count> = BTreeMap::new();
    for launches in group.iter().filter(|launches| !launches.captured) {
        *counts.entry(launches.shape).or_default() += launches.count;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(shape, count)| (shape.is_none(), Reverse(*count)));
    if counts.len() > MOST_SHAPES {
        let rest = counts.drain(MOST_SHAPES - 1..).map(|(_, count)| count).sum();
        counts.push((None, rest));
    }
    let describe = |(shape, launches): (Option<Shape>, Count)| ShapeCount {
        grid: shape.map(|shape| shape.grid),
        block: shape.map(|shape| shape.block).filter(|block| *block != [0; 3]),
        dynamic_shared_bytes: shape.map(|shape| shape.dynamic_shared_bytes),
        launches,
    };
    counts.into_iter().map(describe).collect()
}

pub fn kernels(processes: &[Process]) -> Vec<Kernel> {
    let mut groups: BTreeMap<_, Vec<&Launches>> = BTreeMap::new();
    for launches in processes.iter().flat_map(|process| &process.launches) {
        if let Target::Kernel(name) = &launches.target {
            groups.entry(name.as_deref()).or_default().push(launches);
        }
    }
    let sum = |(name, group): (Option<&str>, Vec<&Launches>)| Kernel {
        name: name.map_or(OTHER.into(), demangle::kernel),
        launches: count(&group, false),
        captured: count(&group, true),
        host_ns: group.iter().map(|launches| launches.host).sum(),
        gpu_ns: None,
        gpu_timing: "none",
        registers: None,
        occupancy: None,
        devices: group.iter().filter_map(|launches| launches.queue?.device).collect(),
        shapes: shapes(&group),
    };
    let mut kernels: Vec<_> = groups.into_iter().map(sum).collect();
    kernels.sort_by_key(|kernel| Reverse(kernel.host_ns));
    kernels
}

#[derive(Serialize)]
pub struct Graph {
    pub launches: Count,
    pub host_ns: Nanos,
    pub kernels: Option<Vec<String>>,
    pub gpu_ns: Option<Nanos>,
}

/// Processes that run the same program launch their graphs in the same order.
pub fn graphs(processes: &[Process]) -> Vec<Graph> {
    let mut groups: BTreeMap<u32, Vec<&Launches>> = BTreeMap::new();
    for launches in processes.iter().flat_map(|process| &process.launches) {
        if let Target::Graph(number) = launches.target {
            groups.entry(number).or_default().push(launches);
        }
    }
    let sum = |group: Vec<&Launches>| Graph {
        launches: count(&group, false),
        host_ns: group.iter().map(|launches| launches.host).sum(),
        kernels: None,
        gpu_ns: None,
    };
    groups.into_values().map(sum).collect()
}

#[derive(Serialize)]
pub struct Copies {
    pub direction: Direction,
    pub count: Count,
    pub bytes: Bytes,
    pub host_ns: Nanos,
}

pub fn copies(processes: &[Process]) -> Vec<Copies> {
    use Direction::*;
    let mut groups = BTreeMap::new();
    for calls in processes.iter().flat_map(|process| &process.calls) {
        if matches!(calls.function.kind, Kind::Copy(_)) && !calls.nested && calls.bytes.0 > 0 {
            let direction = [ToDevice, ToHost, OnDevice]
                .into_iter()
                .find(|way| *way as u32 == calls.subject)
                .unwrap_or(Unknown);
            let (count, bytes, host_ns) = Default::default();
            let row =
                groups.entry(direction).or_insert(Copies { direction, count, bytes, host_ns });
            row.count += calls.count - calls.failed;
            row.bytes += calls.bytes;
            row.host_ns += calls.measured;
        }
    }
    groups.into_values().collect()
}
