//! `small-copies`: many tiny copies that one would replace.

use super::{Case, Finding};
use crate::units::{Bytes, Count};
use cuwhy_format::api::Kind;
use cuwhy_format::ledger::Activity;
use serde_json::json;

const FEWEST_COPIES: Count = Count(200);
/// Two or three inputs for each launch are separate things.
const LEAST_MERGEABLE: f64 = 0.75;

pub fn find(case: &mut Case) -> Option<()> {
    let with_copies = case
        .process
        .feeding_threads()
        .filter_map(|(_, thread)| Some((thread, thread.pace.mergeable_copies.as_ref()?)));
    let (thread, (place, count, time)) = with_copies.max_by_key(|(_, (.., time))| *time)?;
    let copies = case.looped(|it| {
        matches!(it.function.kind, Kind::Copy(_))
            && it.function.name == place.call
            && it.subject == place.subject
    });
    let scale = case.process.timeline.scale;
    (*count >= FEWEST_COPIES && count.times(scale).share_of(copies.all.count) >= LEAST_MERGEABLE)
        .then_some(())?;
    let loss = case.claim(time.times(scale * thread.exposure(Activity::Copy)))?;
    let count = copies.all.count;
    case.add(Finding {
        details: vec![format!("{count} calls of {}, one after another, each moved {} in {}", place.call, Bytes(copies.all.bytes.0 / count.0), copies.all.time.per(count))],
        evidence: json!({ "call": place.call, "count": count, "bytes": copies.all.bytes }),
        stack: copies.site(),
        fix: case.cure(
            "Gather the pieces and copy them at once (cudaMemcpy2D for rows). With Thrust, copy the whole vector, not each element.",
            "Move whole tensors: torch.stack and one .to(), or one .tolist() in place of an .item() for each element.",
            "Move whole arrays, not each element or row.",
        ),
        ..loss.finding("small-copies", "Many small copies cost")
    })
}
