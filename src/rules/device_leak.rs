//! `device-leak`: live device memory grows without bound.

use super::{Case, Finding};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::{Kind, Memory};
use serde_json::json;

const PARTS: u64 = 4;
const LEAST_GROWTH: Bytes = Bytes(16 << 20);
const FEWEST_KEPT: Count = Count(20);
/// A pool that is settling grows less and less. A leak's last part keeps up with the mean.
const LEAST_PACE: f64 = 0.4;

pub fn find(case: &mut Case) -> Option<()> {
    let (spans, thread) = (case.process.working_spans(), case.lead()?);
    let (start, end) = (spans.first()?.start, case.process.timeline.last_launch?);
    let marks: Vec<_> =
        thread.marks.iter().filter(|mark| (start..=end).contains(&mark.at)).collect();
    let levels: Vec<_> = (0..=PARTS as usize)
        .filter_map(|part| marks.get((marks.len().checked_sub(1)?) * part / PARTS as usize))
        .collect();
    let (first, last) = (levels.first()?, levels.last()?);
    let growth = last.device_bytes - first.device_bytes;
    let keeps_growing = levels.array_windows().all(|[a, b]| {
        (b.device_bytes - a.device_bytes).share_of(growth) >= LEAST_PACE / PARTS as f64
    });
    let [made, freed] =
        [[Kind::Allocate(Memory::Device), Kind::Map], [Kind::Free(Memory::Device), Kind::Unmap]]
            .map(|kinds| case.looped(|it| kinds.contains(&it.function.kind)));
    let kept = made.all.count - freed.all.count;
    (keeps_growing && growth >= LEAST_GROWTH && kept >= FEWEST_KEPT).then_some(())?;
    let rate = growth.times(Nanos::millis(1000).share_of(last.at - first.at));
    case.add(Finding {
        id: "device-leak",
        summary: format!("Device memory grew all through the loop, by {growth} ({rate} a second)"),
        details: vec![format!("{kept} allocations in the loop were not freed there, and it reached {}", case.process.peak_device_bytes)],
        evidence: json!({ "growth_bytes": growth, "bytes_per_second": rate, "allocations": kept, "peak_bytes": case.process.peak_device_bytes }),
        stack: made.calls.iter().max_by_key(|it| it.looped.bytes)?.site.clone(),
        fix: case.cure(
            "Free each buffer when its frame is done, or allocate once and reuse it.",
            "Look for tensors kept from each step: store loss.detach() or a number, and run inference under torch.no_grad().",
            "Look for arrays that are kept from each step.",
        ),
        ..Finding::default()
    })
}
