//! Calls, failures and console writes, summed over the processes.

use crate::rules::failures;
use crate::sites::Site;
use crate::trace::durations::Durations;
use crate::trace::model::{self, Process, Share, Stack};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::{Kind, Layer, status};
use cuwhy_format::layout::ConsoleKind;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Call {
    pub name: String,
    pub layer: Layer,
    pub count: Count,
    pub failed: Count,
    pub timed: Count,
    pub total_ns: Option<Nanos>,
    /// Present when `total_ns` is partly an estimate.
    pub total_range_ns: Option<[Nanos; 2]>,
    pub self_ns: Option<Nanos>,
    /// The time of the calls that were not under another call.
    pub outermost_ns: Option<Nanos>,
    pub p50_ns: Option<Nanos>,
    pub p99_ns: Option<Nanos>,
    pub max_ns: Option<Nanos>,
    pub site: Option<Site>,
    #[serde(skip)]
    pub kind: Kind,
    /// Its calls inside the loop, in any role.
    #[serde(skip)]
    pub loop_count: Count,
    /// The outermost of those, on the lead threads.
    #[serde(skip)]
    pub on_lead: Share,
}

/// By name. A transparent call's time is that of the calls under it, and a quick query's cannot be told.
fn on_lead_threads(processes: &[Process]) -> BTreeMap<&str, Share> {
    let mut shares: BTreeMap<_, Share> = BTreeMap::new();
    for process in processes {
        let lead = process.lead_thread().map(|(slot, _)| slot);
        for it in process
            .calls
            .iter()
            .filter(|it| it.slot == lead && !it.nested && !it.function.kind.is_transparent())
        {
            let share = shares.entry(it.function.name.as_str()).or_default();
            share.count += it.looped.count;
            share.time += it.looped.time + (it.estimated - it.margin);
        }
    }
    shares
}

pub fn calls(processes: &[Process], mut site: impl FnMut(&Stack) -> Option<Site>) -> Vec<Call> {
    let mut groups: BTreeMap<_, (Vec<&model::Calls>, Durations)> = BTreeMap::new();
    for process in processes {
        for calls in &process.calls {
            groups.entry((&calls.function.name, calls.function.layer)).or_default().0.push(calls);
        }
        for (function, durations) in process.durations.iter().filter(|_| !process.is_part) {
            groups.entry((&function.name, function.layer)).or_default().1.merge(durations);
        }
    }
    let on_lead = on_lead_threads(processes);
    let sum = |((name, layer), (group, mut durations)): (
        (&String, Layer),
        (Vec<&model::Calls>, Durations),
    )| {
        let count_of =
            |part: fn(&model::Calls) -> Count| group.iter().map(|calls| part(calls)).sum::<Count>();
        let (count, timed) = (count_of(|calls| calls.count), count_of(|calls| calls.timed));
        let time = |part: fn(&model::Calls) -> Nanos| {
            (timed.0 > 0).then(|| group.iter().map(|calls| part(calls)).sum())
        };
        let outermost = group.iter().filter(|calls| !calls.nested && calls.site.is_some());
        let stack =
            outermost.max_by_key(|calls| calls.measured).and_then(|calls| calls.site.clone());
        let call = Call {
            name: name.clone(),
            layer,
            count,
            failed: count_of(|calls| calls.failed),
            timed,
            total_ns: time(|calls| calls.measured + calls.estimated),
            total_range_ns: (time(|calls| calls.measured + (calls.estimated - calls.margin)))
                .zip(time(|calls| calls.measured + calls.estimated + calls.margin))
                .filter(|_| timed < count)
                .map(Into::into),
            self_ns: time(|calls| calls.own),
            outermost_ns: time(|calls| match calls.function.kind {
                _ if calls.nested => Nanos::ZERO,
                kind if kind.is_transparent() => calls.own,
                _ => calls.measured + calls.estimated,
            }),
            p50_ns: durations.quantile(0.5),
            p99_ns: durations.quantile(0.99),
            max_ns: durations.max,
            site: None,
            kind: group.first().map_or(Kind::Other, |calls| calls.function.kind),
            loop_count: count_of(|calls| calls.looped.count + calls.failed),
            on_lead: on_lead.get(name.as_str()).copied().unwrap_or_default(),
        };
        (call, stack)
    };
    let mut calls: Vec<_> =
        groups.into_iter().map(sum).filter(|(call, _)| call.count.0 > 0).collect();
    calls.sort_by_key(|(call, _)| Reverse((call.outermost_ns, call.total_ns)));
    for (call, stack) in calls.iter_mut().take(super::kernels::MOST_SITES) {
        call.site = stack.as_ref().and_then(&mut site);
    }
    calls.into_iter().map(|(call, _)| call).collect()
}

#[derive(Serialize)]
pub struct Failure {
    pub call: String,
    pub status: u32,
    pub status_name: Option<&'static str>,
    pub count: Count,
    pub benign: bool,
    pub explanation: Option<String>,
}

pub fn failures(processes: &[Process]) -> Vec<Failure> {
    let mut groups = BTreeMap::new();
    for failures::Judged { failure, benign, is_fault } in processes.iter().flat_map(failures::judge)
    {
        let (call, status) = (&failure.function.name, failure.status);
        let row = groups.entry((benign, call, status)).or_insert_with(|| Failure {
            call: call.clone(),
            status,
            status_name: status::name(failure.function.layer, status),
            count: Count::ZERO,
            benign,
            explanation: failure.explanation.clone(),
        });
        row.count += if is_fault { Count(1) } else { failure.count };
    }
    let mut failures: Vec<_> = groups.into_values().collect();
    failures.sort_by_key(|failure| (failure.benign, Reverse(failure.count)));
    failures
}

#[derive(Serialize)]
pub struct Console {
    pub fd: u8,
    pub kind: ConsoleKind,
    pub writes: Count,
    pub bytes: Bytes,
    pub blocked_ns: Nanos,
}

pub fn console(processes: &[Process]) -> Vec<Console> {
    let mut groups = BTreeMap::new();
    for stream in processes.iter().flat_map(|process| &process.console) {
        let (fd, kind, (writes, bytes, blocked_ns)) = (stream.fd, stream.kind, Default::default());
        let row =
            groups.entry((fd, kind)).or_insert(Console { fd, kind, writes, bytes, blocked_ns });
        row.writes += stream.writes;
        row.bytes += stream.bytes;
        row.blocked_ns += stream.blocked;
    }
    groups.into_values().collect()
}
