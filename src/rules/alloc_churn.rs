//! `alloc-churn`: device or pinned memory is allocated and freed in the loop.

use super::case::Looped;
use super::{Case, Finding};
use crate::units::{Bytes, Count};
use cuwhy_format::api::{Kind, Memory};
use cuwhy_format::ledger::Activity;
use serde_json::json;

const FEWEST_REPEATS: Count = Count(10);

/// The allocations and frees in the loop, if both are repeated. Memory that is kept is not churn.
pub fn churn<'a>(case: &Case<'a>) -> Option<Looped<'a>> {
    let count =
        |is_wanted: fn(Kind) -> bool| case.looped(|it| is_wanted(it.function.kind)).all.count;
    let (made, freed) =
        (count(|it| matches!(it, Kind::Allocate(_))), count(|it| matches!(it, Kind::Free(_))));
    let mut both = case.looped(|it| matches!(it.function.kind, Kind::Allocate(_) | Kind::Free(_)));
    both.all.count = made;
    (made.min(freed) >= FEWEST_REPEATS && freed.share_of(made) >= 0.5).then_some(both)
}

pub fn find(case: &mut Case) -> Option<()> {
    (case.setting("PYTORCH_NO_CUDA_MEMORY_CACHING") != Some("1")).then_some(())?;
    let churn = churn(case)?;
    let loss = case.claim_in(Activity::Memory, churn.exposed)?;
    let allocation = churn.calls.iter().find(|it| matches!(it.function.kind, Kind::Allocate(_)))?;
    let is_pinned = allocation.function.kind == Kind::Allocate(Memory::Host);
    let (count, name) = (churn.all.count, &allocation.function.name);
    let cuda = match name.as_str() {
        _ if is_pinned => "Pin a buffer once, before the loop, and reuse it.",
        name if name.ends_with("Async") => {
            "Reuse the buffer, or raise the pool's cudaMemPoolAttrReleaseThreshold so that it keeps its memory."
        }
        _ => {
            "Allocate once, before the loop, or use cudaMallocAsync. For Thrust's temporaries, pass a caching allocator to thrust::cuda::par."
        }
    };
    case.add(Finding {
        details: vec![format!(
            "{count} calls of {name}, for {} on average, each took {} with its free",
            Bytes(churn.all.bytes.0 / count.0),
            churn.all.time.per(count)
        )],
        evidence: json!({ "call": name, "count": count, "bytes": churn.all.bytes, "total_ns": churn.all.time, "pinned": is_pinned }),
        stack: allocation.site.clone(),
        fix: case.cure(
            cuda,
            "Do not call torch.cuda.empty_cache() in the loop. If memory is tight, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
            "Make the arrays once, before the loop, and keep the memory pool on.",
        ),
        ..loss.finding("alloc-churn", &format!("Allocating and freeing {} memory in the loop cost", if is_pinned { "pinned" } else { "device" }))
    })
}
