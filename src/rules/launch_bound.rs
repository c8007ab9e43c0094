//! `launch-bound`: kernels are shorter than their launches.

use super::{Case, Finding};
use crate::trace::model::{Launches, Target};
use crate::units::{Count, Nanos};
use cuwhy_format::api::Kind;
use cuwhy_format::ledger::Activity::{Launch, OwnCode};
use serde_json::json;

const FEWEST_LAUNCHES: Count = Count(1000);
/// A launch that takes longer than this is waiting for room in the queue.
const LONGEST_LAUNCH: Nanos = Nanos::micros(20);
/// What an empty kernel takes in a graph.
const SHORTEST_NODE: Nanos = Nanos::micros(1);

pub fn find(case: &mut Case) -> Option<()> {
    (!case.has(&["launch-blocking", "sync-heavy", "gpu-contention"])).then_some(())?;
    let launches = case.looped(|it| matches!(it.function.kind, Kind::Launch(_)));
    let (mut host, mut exposed, mut calls) = (Nanos::ZERO, Nanos::ZERO, Nanos::ZERO);
    for (_, thread) in case.process.feeding_threads() {
        let dispatch = thread.looped(OwnCode).times(thread.pace.dispatch_share);
        host += dispatch;
        calls += thread.looped(Launch);
        exposed += dispatch.times(thread.exposure(OwnCode))
            + thread.looped(Launch).times(thread.exposure(Launch));
    }
    let pace = host.per(launches.all.count) + calls.per(launches.all.count).min(LONGEST_LAUNCH);
    let is_short = |it: &&Launches| {
        matches!(it.target, Target::Kernel(_))
            && it.gpu.is_some_and(|gpu| gpu.total.per(it.count) < pace)
    };
    let short = || case.process.launches.iter().filter(is_short);
    let count: Count = short().map(|it| it.looped).sum();
    let on_gpu: Nanos = short().filter_map(|it| Some(it.looped_gpu()?.total)).sum();
    let replayed: Count = case.process.launches.iter().map(|it| it.replayed).sum();
    (count >= FEWEST_LAUNCHES && count.share_of(launches.all.count + replayed) >= 0.5)
        .then_some(())?;
    let stack = short().max_by_key(|it| it.looped)?.site.clone();
    // A sample of a kernel that the GPU had to wait for reads long, so the low end is the true one.
    let in_graph =
        |it: &Launches| Some(it.looped_gpu()?.low.max(SHORTEST_NODE.times(it.looped.0 as f64)));
    let cured: Nanos = short().filter_map(in_graph).sum();
    case.count_as_idle(on_gpu - cured);
    let loss = case.claim(exposed.min(pace.times(count.0 as f64) - cured))?;
    case.add(Finding {
        details: vec![format!("{count} kernels ran for about {} each, and took the host {pace} each to launch", on_gpu.per(count))],
        evidence: json!({ "launches": count, "gpu_ns": on_gpu, "host_ns_per_launch": pace }),
        stack,
        fix: case.cure(
            "Fuse the kernels, or capture the loop's body in a CUDA graph and launch that.",
            "Use torch.compile(mode=\"reduce-overhead\") or torch.cuda.graph, or a larger batch.",
            "Fuse the operations (jax.jit around the whole step, cupy.fuse, one Numba kernel), or give each more data.",
        ),
        ..loss.finding("launch-bound", "Launching kernels that are shorter than their launches cost")
    })
}
