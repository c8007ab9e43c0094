//! `sync-heavy`: the host waits after nearly every launch, and the GPU idles.

use super::{Case, Finding};
use crate::trace::model::Calls;
use crate::units::{Count, Nanos};
use cuwhy_format::api::{Direction, Kind};
use cuwhy_format::event::Route;
use cuwhy_format::ledger::Activity;
use serde_json::json;

const FEWEST_WAITS: Count = Count(100);
const MOST_LAUNCHES_PER_WAIT: f64 = 10.0;
/// From the end of a kernel until the host knows, or has a few bytes back. A longer wait on an idle
/// GPU was held up by something else.
const ROUND_TRIP: Nanos = Nanos::micros(12);

fn is_wait(calls: &Calls) -> bool {
    let route = Route::unpack(calls.subject);
    match calls.function.kind {
        Kind::Copy(_) => route.direction == Direction::ToHost && !route.is_large,
        kind => kind.is_wait(),
    }
}

pub fn find(case: &mut Case) -> Option<()> {
    (!case.has(&["launch-blocking", "small-copies", "gpu-contention"])).then_some(())?;
    let waits = case.looped(is_wait);
    let launches = case.looped(|it| matches!(it.function.kind, Kind::Launch(_)));
    // A copy and the wait for it are one round trip.
    let copies: Count =
        waits.calls.iter().filter(|it| !it.function.kind.is_wait()).map(|it| it.looped.count).sum();
    let trips = copies.max(waits.all.count - copies).min(launches.all.count);
    let ratio = launches.all.count.share_of(trips);
    (trips >= FEWEST_WAITS && ratio <= MOST_LAUNCHES_PER_WAIT).then_some(())?;
    // Without the waits, making the next launches would overlap the kernels.
    let lead = case.lead()?;
    let dispatch =
        lead.looped(Activity::OwnCode).times(lead.pace.dispatch_share) + launches.all.time;
    let overlap = dispatch.min(case.process.gpu_time()?.total);
    let loss =
        case.claim(waits.all.time.min(ROUND_TRIP.times(waits.all.count.0 as f64) + overlap))?;
    let call = &waits.calls.first()?.function.name;
    case.add(Finding {
        details: vec![format!("{trips} waits ({call}), one for every {ratio:.1} launches, each leaving the GPU with nothing to do")],
        evidence: json!({ "call": call, "waits": trips, "launches": launches.all.count, "total_ns": waits.all.time }),
        stack: waits.site(),
        fix: case.cure(
            "Wait once, after the loop, and keep intermediate results on the GPU. With Thrust, use thrust::cuda::par_nosync.",
            "Keep .item(), .cpu(), print(tensor) and `if tensor` out of the loop: accumulate on the GPU and read once.",
            "Keep results on the GPU, and read them back (float(), .get(), block_until_ready) once, after the loop.",
        ),
        ..loss.finding("sync-heavy", "Waiting for the GPU after nearly every launch cost")
    })
}
