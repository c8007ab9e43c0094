//! The change in the host's time, and how much of the GPU's change the host waited for.

use super::{Cause, Pair};
use crate::report::{Call, Report};
use crate::units::{Count, Delta, Nanos};
use cuwhy_format::api::Kind;
use cuwhy_format::ledger::Activity;
use std::collections::BTreeMap;

/// Fresh processes differ in the host's speed by a tenth, and at times by half.
const HOST_NOISE: f64 = 0.5;
const GPU_NOISE: f64 = 0.07;
/// A call's own cost has changed from this ratio, and its count from the next.
const DEARER: f64 = 2.0;
const MORE_OFTEN: f64 = 1.2;

/// From the sum over the processes' lead threads to the run's time: they may have run side by side.
fn overlap(report: &Report) -> f64 {
    report.working_ns.unwrap_or_default().share_of(report.time_ns.values().copied().sum())
}

fn time(report: &Report, activity: Activity) -> Nanos {
    report.time_ns.get(&activity).copied().unwrap_or_default().times(overlap(report))
}

/// The host's speed matters only while the GPU is idle.
pub(super) fn noise(pair: &Pair) -> Nanos {
    let of = |report: &Report| {
        let working = report.working_ns.unwrap_or_default();
        let idle =
            report.gpu_idle_ns.map_or(working - time(report, Activity::Wait), |[least, _]| least);
        idle.times(HOST_NOISE) + (working - idle).times(GPU_NOISE)
    };
    of(pair.before).times(pair.scale).min(of(pair.after))
}

/// Its calls can spend their time waiting for the GPU.
fn may_wait(kind: Kind) -> bool {
    kind.is_wait()
        || matches!(kind, Kind::Launch(_) | Kind::Copy(_) | Kind::Fill | Kind::Poll | Kind::Free(_))
}

fn ratio(a: f64, b: f64) -> f64 {
    a.max(b) / a.min(b)
}

/// One function's calls, before and after.
struct Change<'a> {
    name: &'a str,
    kind: Kind,
    counts: [Count; 2],
    each: [Nanos; 2],
    delta: Delta,
}

impl Change<'_> {
    fn is_more_or_less_often(&self) -> bool {
        ratio(self.counts[0].0 as f64, self.counts[1].0 as f64) >= MORE_OFTEN
    }

    fn is_real(&self) -> bool {
        // A call that is made once or twice takes what the system gives it.
        self.is_more_or_less_often()
            || self.counts[1].0 >= 10
                && ratio(self.each[0].0 as f64, self.each[1].0 as f64) >= DEARER
    }

    fn cause(&self, pair: &Pair, delta_ns: Delta) -> Cause {
        let id = match Activity::of(self.kind) {
            Activity::Query => "hot-query",
            Activity::Memory => "alloc-churn",
            Activity::Setup => "setup-in-loop",
            Activity::Graphics => "gl-interop-stall",
            Activity::Wait => "sync-heavy",
            Activity::Launch => "launch-bound",
            Activity::Copy if pair.lost("small-copies") != [None; 2] => "small-copies",
            Activity::Copy if pair.lost("sync-heavy") != [None; 2] => "sync-heavy",
            _ => "call-changed",
        };
        let ([was, is], [took, takes]) = (self.counts, self.each);
        let summary = match self.is_more_or_less_often() {
            true => format!(
                "{} is called {is} times in place of {was}, at {} each",
                self.name,
                if is > was { takes } else { took }
            ),
            false => format!("{} takes {takes} in place of {took}, {is} times", self.name),
        };
        let summary = if matches!(self.kind, Kind::Plan(_)) {
            format!("Planning, not execution: {summary}")
        } else {
            summary
        };
        Cause {
            id,
            summary,
            delta_ns,
            next: pair.after.finding(id).filter(|_| delta_ns.0 > 0).map(|it| it.fix.clone()),
        }
    }
}

fn changes<'a>(pair: &Pair<'a>) -> Vec<Change<'a>> {
    let mut calls: BTreeMap<&str, [Option<&Call>; 2]> = BTreeMap::new();
    for (side, report) in [pair.before, pair.after].into_iter().enumerate() {
        report
            .calls
            .iter()
            .for_each(|call| calls.entry(&call.name).or_default()[side] = Some(call));
    }
    let overlaps = [pair.before, pair.after].map(overlap);
    let change = |(name, sides): (&'a str, [Option<&Call>; 2])| {
        let [was, is] = sides.map(|call| call.map(|it| it.on_lead).unwrap_or_default());
        Some(Change {
            name,
            kind: sides[0].or(sides[1])?.kind,
            counts: [was.count.times(pair.scale), is.count],
            each: [was, is].map(|it| it.time.per(it.count)),
            delta: pair.delta(was.time.times(overlaps[0]), is.time.times(overlaps[1])),
        })
    };
    let mut changes: Vec<_> = calls.into_iter().filter_map(change).collect();
    changes.sort_by_key(|change| std::cmp::Reverse(change.delta.size()));
    changes
}

/// Shrinks the causes that point the way of their sum, until that is no more than `limit`.
fn fit(causes: &mut [Cause], limit: Delta) {
    let sum: Delta = causes.iter().map(|it| it.delta_ns).sum();
    let excess = sum - sum.within(limit);
    let same_way = |cause: &Cause| cause.delta_ns.0.signum() == sum.0.signum();
    let pushing: Delta = causes.iter().filter(|it| same_way(it)).map(|it| it.delta_ns).sum();
    let kept = 1.0 - excess.size().share_of(pushing.size());
    causes
        .iter_mut()
        .filter(|it| same_way(it))
        .for_each(|it| it.delta_ns = it.delta_ns.times(kept));
}

fn between_calls(pair: &Pair) -> impl Iterator<Item = Cause> {
    [
        (Activity::Console, "console-stall", "Console output"),
        (Activity::OwnCode, "host-bound", "The program's own code"),
    ]
    .into_iter()
    .filter_map(|(activity, id, what)| {
        let (was, is) = (time(pair.before, activity).times(pair.scale), time(pair.after, activity));
        let delta_ns = Some(Delta::between(was, is))
            .filter(|it| it.size() > was.min(is).times(1.2 * HOST_NOISE))?;
        let next = pair.after.finding(id).filter(|_| delta_ns.0 > 0).map(|it| it.fix.clone());
        Some(Cause { id, summary: format!("{what} took {is} in place of {was}"), delta_ns, next })
    })
}

/// `on_gpu` are the changes in the GPU's own time.
pub(super) fn split(pair: &Pair, mut on_gpu: Vec<Cause>) -> Vec<Cause> {
    let total = pair.delta(
        pair.before.working_ns.unwrap_or_default(),
        pair.after.working_ns.unwrap_or_default(),
    );
    let (waiting, working): (Vec<_>, Vec<_>) =
        changes(pair).into_iter().partition(|it| may_wait(it.kind));
    let waited: Delta = waiting.iter().map(|it| it.delta).sum();
    fit(&mut on_gpu, waited);
    let on_gpu_sum: Delta = on_gpu.iter().map(|it| it.delta_ns).sum();

    let mut on_host: Vec<_> = working
        .iter()
        .filter(|it| it.is_real())
        .map(|it| it.cause(pair, it.delta))
        .chain(between_calls(pair))
        .collect();
    // Waiting beyond the GPU's own time has a cause outside the calls, or in how many there are.
    let rest = waited - on_gpu_sum;
    let outside = ["gpu-contention", "launch-blocking"]
        .into_iter()
        .find_map(|id| pair.finding_in_one(id, rest));
    let recounted = waiting
        .iter()
        .find(|it| it.is_more_or_less_often() && it.delta.0.signum() == rest.0.signum());
    on_host
        .extend(outside.or(recounted.map(|it| it.cause(pair, rest.within(it.delta + it.delta)))));
    // Host time that is hidden behind the GPU only shortens the waits.
    fit(&mut on_host, total - on_gpu_sum);

    let mut merged: Vec<Cause> = Vec::new();
    on_host.sort_by_key(|cause| std::cmp::Reverse(cause.delta_ns.size()));
    for cause in on_gpu.into_iter().chain(on_host) {
        match merged
            .iter_mut()
            .find(|it| it.id == cause.id && !["call-changed", "unexplained"].contains(&it.id))
        {
            Some(first) => first.delta_ns = first.delta_ns + cause.delta_ns,
            None => merged.push(cause),
        }
    }
    merged
}
