//! The change in the GPU's own time, kernel by kernel and shape by shape.

use super::{Cause, Pair};
use crate::names::demangle::short;
use crate::report::{Facts, GpuFigures, Kernel, Report};
use crate::units::{Bytes, Count, Delta, Nanos, percent};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Clocks and caches move a kernel's time by some percent from run to run, and a link's by more.
const KERNEL_NOISE: f64 = 0.07;
const COPY_NOISE: f64 = 0.3;

#[derive(Serialize)]
pub struct KernelChange {
    pub name: String,
    pub delta_ns: Delta,
    pub shapes: Vec<ShapeChange>,
    /// The parts that are beyond noise: from each launch's time, and from the launches made.
    #[serde(skip)]
    by_cost: Delta,
    #[serde(skip)]
    by_count: Delta,
}

/// Each pair is before and after.
#[derive(Default, Serialize)]
pub struct ShapeChange {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub launches: [Count; 2],
    pub each_ns: [Option<Nanos>; 2],
    #[serde(skip)]
    pub is_estimate: [bool; 2],
    #[serde(skip)]
    each_range: [[Nanos; 2]; 2],
}

impl ShapeChange {
    fn set(&mut self, side: usize, launches: Count, gpu: &GpuFigures) {
        self.launches[side] = launches;
        self.each_ns[side] = gpu.gpu_ns.map(|it| it.per(launches));
        self.is_estimate[side] = gpu.gpu_range_ns.is_some();
        self.each_range[side] = gpu
            .gpu_range_ns
            .or(gpu.gpu_ns.map(|it| [it; 2]))
            .unwrap_or_default()
            .map(|it| it.per(launches));
    }

    /// The whole change, and its parts beyond noise: by cost and by count.
    fn deltas(&self, pair: &Pair) -> [Delta; 3] {
        let [before, after] = self.launches.map(|it| it.0 as f64);
        let [Some(was), Some(is)] =
            [self.each_ns[0].or(self.each_ns[1]), self.each_ns[1].or(self.each_ns[0])]
        else {
            return [Delta(0); 3];
        };
        let [[was_low, was_high], [low, high]] = self.each_range;
        let is_apart = low > was_high || high < was_low;
        let by_cost = Delta::between(was.times(after), is.times(after));
        let is_real = is_apart && by_cost.size() > was.times(after * KERNEL_NOISE);
        let by_count = pair.delta(was.times(before), was.times(after));
        // What is launched once is launched once, however many frames follow.
        let by_count = if before == after && before < 10.0 { Delta(0) } else { by_count };
        [by_cost + by_count, if is_real { by_cost } else { Delta(0) }, by_count]
    }
}

/// A graph counts as one kernel. Its kernels are left out, so that nothing counts twice.
pub(super) fn kernels(pair: &Pair) -> Vec<KernelChange> {
    let mut all: BTreeMap<String, BTreeMap<_, ShapeChange>> = BTreeMap::new();
    for (side, report) in [pair.before, pair.after].into_iter().enumerate() {
        let is_exact =
            report.kernels.iter().any(|it| it.replayed.0 > 0 && it.gpu.gpu_timing == "exact");
        for (kernel, shape) in
            report.kernels.iter().flat_map(|it| it.shapes.iter().map(move |shape| (it, shape)))
        {
            let launches = shape.launches + if is_exact { shape.replayed } else { Count::ZERO };
            if launches.0 > 0 {
                let new =
                    ShapeChange { grid: shape.grid, block: shape.block, ..ShapeChange::default() };
                let shapes = all.entry(kernel.name.clone()).or_default();
                shapes
                    .entry((shape.grid, shape.block, shape.dynamic_shared_bytes))
                    .or_insert(new)
                    .set(side, launches, &shape.gpu);
            }
        }
        for (graph, number) in report.graphs.iter().zip(1..).filter(|_| !is_exact) {
            let shapes = all.entry(format!("graph {number}")).or_default();
            shapes.entry((None, None, None)).or_default().set(side, graph.launches, &graph.gpu);
        }
    }
    let sum = |(name, shapes): (String, BTreeMap<_, ShapeChange>)| {
        let shapes: Vec<_> = shapes.into_values().collect();
        let [delta_ns, by_cost, by_count] =
            [0, 1, 2].map(|part| shapes.iter().map(|it| it.deltas(pair)[part]).sum());
        KernelChange { name, delta_ns, shapes, by_cost, by_count }
    };
    let mut kernels: Vec<_> = all.into_iter().map(sum).collect();
    kernels.sort_by_key(|kernel| Reverse(kernel.delta_ns.size()));
    kernels
}

/// What the compiler did differently, if anything.
fn rebuilt(was: &Facts, is: &Facts) -> Option<(&'static str, String, &'static str)> {
    fn changed<T: PartialEq>(was: Option<T>, is: Option<T>) -> Option<(T, T)> {
        was.zip(is).filter(|(was, is)| was != is)
    }
    let registers = changed(was.registers, is.registers)
        .map(|(was, is)| format!("{was} registers became {is}"));
    let and_registers = registers.as_ref().map(|text| format!(", and {text}")).unwrap_or_default();
    let debug = changed(was.debug, is.debug).map(|(_, is)| {
        (
            "debug-build",
            format!("it is {} built with -G", if is { "now" } else { "no longer" }),
            "Build without -G.",
        )
    });
    let spill = changed(was.local_bytes, is.local_bytes).map(|(was, is)| {
        let [was, is] = [was, is].map(|bytes| Bytes(bytes.into()));
        (
            "register-spill",
            format!("its local memory went from {was} to {is} a thread{and_registers}"),
            "Raise or remove -maxrregcount and __launch_bounds__.",
        )
    });
    let occupancy = changed(was.occupancy, is.occupancy).map(|(was, is)| {
        (
            "low-occupancy",
            format!("its occupancy went from {} to {}{and_registers}", percent(was), percent(is)),
            "Hold it to its earlier registers and shared memory (__launch_bounds__).",
        )
    });
    let target = changed(was.built_for.as_ref(), is.built_for.as_ref()).map(|(was, is)| {
        (
            "target-architecture",
            format!("it was built for {}, and is for {}", was.join(", "), is.join(", ")),
            "Build for this GPU: nvcc -arch=native.",
        )
    });
    let compiler = changed(was.toolkit.as_ref(), is.toolkit.as_ref())
        .map(|(was, is)| format!("toolkit {is} built it in place of {was}{and_registers}"));
    let code = compiler.or(registers).map(|text| {
        ("kernel-code", text, "Compare the two builds with cuobjdump -sass or Nsight Compute.")
    });
    debug.or(spill).or(occupancy).or(target).or(code)
}

/// For a graph, the first of its kernels that was built differently.
fn reason(
    pair: &Pair,
    name: &str,
    by_name: &[BTreeMap<&str, &Kernel>; 2],
) -> Option<(&'static str, String, &'static str)> {
    let of = |name: &str| rebuilt(&by_name[0].get(name)?.facts, &by_name[1].get(name)?.facts);
    of(name).or_else(|| {
        let index = name.strip_prefix("graph ")?.parse::<usize>().ok()?.checked_sub(1)?;
        pair.after.graphs.get(index)?.kernel_names.as_ref()?.keys().find_map(|name| of(name))
    })
}

/// Kernels with one reason are one cause, described by the one that changed most.
fn add(causes: &mut Vec<(Cause, u64)>, cause: Cause) {
    match causes.iter_mut().find(|(it, _)| it.id == cause.id) {
        _ if cause.delta_ns.0 == 0 => {}
        Some((first, others)) => {
            (first.delta_ns, *others) = (first.delta_ns + cause.delta_ns, *others + 1)
        }
        None => causes.push((cause, 0)),
    }
}

fn device(report: &Report) -> Option<&str> {
    report.devices.first()?.name.as_deref()
}

pub(super) fn causes(pair: &Pair, kernels: &[KernelChange]) -> Vec<Cause> {
    let by_name = [pair.before, pair.after]
        .map(|it| it.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel)).collect());
    let (mut causes, mut shared) = (Vec::new(), Vec::new());
    for KernelChange { name, shapes, by_cost: delta_ns, by_count, .. } in kernels {
        let (delta_ns, shown) = (*delta_ns, short(name));
        let worst = shapes
            .iter()
            .max_by_key(|it| it.deltas(pair)[1].size())
            .and_then(|it| it.each_ns[0].zip(it.each_ns[1]));
        let took = worst
            .map(|(was, is)| format!("{shown} takes {is} in place of {was}"))
            .unwrap_or_default();
        let outside = ["gpu-contention", "gpu-throttled"]
            .into_iter()
            .find_map(|id| pair.finding_in_one(id, delta_ns));
        let cause = |id, why: &str, next: &str| Cause {
            id,
            summary: format!("{took}: {why}"),
            delta_ns,
            next: (delta_ns.0 > 0).then(|| next.into()),
        };
        match (reason(pair, name, &by_name), outside) {
            (Some((id, why, next)), _) => add(&mut causes, cause(id, &why, next)),
            (None, Some(outside)) => add(&mut shared, outside),
            (None, None) if device(pair.before) != device(pair.after) => add(
                &mut causes,
                cause("hardware", "it runs on another GPU", "Tune its launch shape for this GPU."),
            ),
            (None, None) => add(
                &mut causes,
                cause(
                    "unexplained",
                    "nothing recorded of it differs",
                    "Check that its input is the same, and then profile it with Nsight Compute.",
                ),
            ),
        }
        let [was, is] = [0, 1].map(|side| shapes.iter().map(|it| it.launches[side]).sum::<Count>());
        let how = match was.times(pair.scale) {
            Count::ZERO => "is new".into(),
            _ if is.0 == 0 => "is gone".into(),
            was if was == is => "is launched in other shapes".into(),
            was => format!("is launched {is} times in place of {was}"),
        };
        add(
            &mut causes,
            Cause {
                id: "work-changed",
                summary: format!("{shown} {how}"),
                delta_ns: *by_count,
                next: None,
            },
        );
    }
    let describe = |(cause, others): (Cause, u64)| match others {
        0 => cause,
        _ => Cause {
            summary: format!(
                "{} (and {})",
                cause.summary,
                Count(others).of("other kernel", "other kernels")
            ),
            ..cause
        },
    };
    causes
        .into_iter()
        .map(describe)
        .chain(shared.into_iter().map(|(cause, _)| cause))
        .chain(copies(pair))
        .collect()
}

fn copies(pair: &Pair) -> Option<Cause> {
    let totals = |report: &Report| {
        let large = report
            .copies
            .iter()
            .filter(|it| it.bytes.0 / it.count.0.max(1) >= cuwhy_format::event::LARGE_BYTES);
        large.fold((Nanos::ZERO, Bytes::ZERO), |(time, bytes), it| {
            (time + it.gpu.gpu_ns.unwrap_or_default(), bytes + it.bytes)
        })
    };
    let ((was, was_bytes), (is, bytes)) = (totals(pair.before), totals(pair.after));
    let delta_ns = Some(pair.delta(was, is))
        .filter(|delta| delta.size() > was.times(pair.scale).min(is).times(COPY_NOISE))?;
    let named = ["pageable-copy", "gpu-throttled"]
        .into_iter()
        .find_map(|id| pair.finding_in_one(id, delta_ns));
    let summary = format!(
        "Copies moved {bytes} in {is}, against {} in {}",
        was_bytes.times(pair.scale),
        was.times(pair.scale)
    );
    named.or(Some(Cause { id: "copies-changed", summary, delta_ns, next: None }))
}
