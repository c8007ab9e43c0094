//! `hot-query`: a query with an unchanging answer is repeated and costs time.

use super::{Case, Finding};
use crate::trace::model::{Calls, Thread};
use crate::units::{Count, Nanos};
use cuwhy_format::api::Kind;
use cuwhy_format::ledger::Activity;
use serde_json::json;
use std::collections::BTreeMap;

/// Once for each of a few devices, by each of a few libraries, is not a loop.
const FEWEST_REPEATS: Count = Count(25);

#[derive(Default)]
struct Query<'a> {
    count: Count,
    time: Nanos,
    lost_by_slot: BTreeMap<Option<u64>, Nanos>,
    /// The attribute and thread that took longest.
    worst: Option<&'a Calls>,
}

/// The time of the calls that were not timed, if it can be told from nothing.
fn untimed(calls: &Calls) -> Nanos {
    if calls.estimated > calls.margin { calls.estimated } else { Nanos::ZERO }
}

fn time(calls: &Calls) -> Nanos {
    calls.measured + untimed(calls)
}

/// Calls that were not timed are part of the thread's own code in its ledger.
fn exposed(calls: &Calls, thread: &Thread) -> Nanos {
    let share = |activity| thread.exposed[activity].share_of(thread.spent[activity]);
    calls.measured.times(share(Activity::Query)) + untimed(calls).times(share(Activity::OwnCode))
}

pub fn find(case: &mut Case) -> Option<()> {
    let process = case.process;
    let feeders: BTreeMap<_, _> = process.feeding_threads().collect();
    let mut queries: BTreeMap<&str, Query> = BTreeMap::new();
    for calls in &process.calls {
        let is_query = matches!(calls.function.kind, Kind::Attribute | Kind::Property);
        let thread = calls.slot.and_then(|slot| feeders.get(&slot));
        // A query that fails has no answer to keep, and is `failed-call`'s to report.
        let is_answered = calls.failed < calls.count;
        if let Some(thread) =
            thread.filter(|_| is_query && is_answered && !calls.nested && !calls.startup)
        {
            let query = queries.entry(&calls.function.name).or_default();
            query.count += calls.count;
            query.time += time(calls);
            *query.lost_by_slot.entry(calls.slot).or_default() += exposed(calls, thread);
            query.worst = query.worst.filter(|worst| time(worst) >= time(calls)).or(Some(calls));
        }
    }
    queries.into_iter().for_each(|(name, query)| _ = judge(name, &query, case));
    Some(())
}

fn judge(name: &str, query: &Query, case: &mut Case) -> Option<()> {
    let worst = query.worst.filter(|worst| worst.count >= FEWEST_REPEATS)?;
    // The cure still asks once.
    let lost = query.lost_by_slot.values().max()?.times(1.0 - Count(1).share_of(worst.count));
    let loss = case.claim_in(Activity::Query, lost)?;
    let attribute = (worst.function.kind == Kind::Attribute).then_some(worst.subject);
    let about = if untimed(worst) > worst.measured { "about " } else { "" };
    let mut seen = format!(
        "{} of {about}{} each, for an answer that does not change",
        query.count.of("call", "calls"),
        query.time.per(query.count)
    );
    let name_of =
        |it| cuwhy_format::api::attribute_name(it).map_or(format!("attribute {it}"), Into::into);
    seen.extend(attribute.map(|it| format!("; {} costs the most", name_of(it))));
    let mut fix = String::from("Ask once, before the loop, and keep the answer.");
    if name == "cudaGetDeviceProperties" {
        fix += " For a single field, cudaDeviceGetAttribute is far cheaper.";
    }
    case.add(Finding {
        details: vec![seen],
        evidence: json!({ "call": name, "count": query.count, "total_ns": query.time, "attribute": attribute }),
        stack: worst.site.clone(),
        fix,
        subject: name.into(),
        ..loss.finding("hot-query", format!("Repeating {name} cost {about}").trim_end())
    })
}
