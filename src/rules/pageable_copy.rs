//! `pageable-copy`: large copies use pageable memory.

use super::{Case, Finding};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::{Direction, Kind};
use cuwhy_format::event::Route;
use serde_json::json;

/// Pinning a buffer costs about as much as copying it a few times.
const FEWEST_REPEATS: Count = Count(8);

/// What pinned memory reaches on the device's link, in bytes a nanosecond.
fn pinned_rate(case: &Case) -> Option<f64> {
    let device = case.process.main_device()?;
    let link = case.trace.gpu(device).and_then(|gpu| gpu.link(&case.process.active_span()));
    // Without NVML, the sixteen lanes of the generation that came with the GPU.
    let generation = |(major, _)| match major {
        9.. => 5,
        8 => 4,
        _ => 3,
    };
    let (generation, lanes) = link
        .map(|it| (it.generation, it.lanes))
        .or(device.compute_capability.map(|it| (generation(it), 16)))?;
    Some(0.1 * 2f64.powi(generation.min(8) as i32) * f64::from(lanes))
}

pub fn find(case: &mut Case) -> Option<()> {
    let is_pageable =
        |kind, subject| matches!(kind, Kind::Copy(_)) && Route::unpack(subject).is_pageable;
    let copies = case.looped(|it| is_pageable(it.function.kind, it.subject));
    let costliest = *copies.calls.first().filter(|_| copies.all.count >= FEWEST_REPEATS)?;
    // A copy's call also waits for the kernels before it, which its time on the GPU leaves out.
    let pageable = case.process.transfers.iter().filter(|it| it.route.is_pageable);
    let on_gpu: Option<Nanos> = pageable.map(|it| Some(it.looped_gpu()?.total)).sum();
    let without_kernels = case.working - case.process.kernel_time().unwrap_or_default().total;
    let transfer = on_gpu.unwrap_or(copies.all.time);
    let pinned = Nanos(copies.all.bytes.0).times(1.0 / pinned_rate(case)?);
    let loss = case
        .weigh((transfer - pinned).min(without_kernels))
        .filter(|_| transfer > pinned.times(1.5))?;
    let way =
        if Route::unpack(costliest.subject).direction == Direction::ToHost { "from" } else { "to" };
    let rate = |time: Nanos| Bytes(copies.all.bytes.0).times(Nanos::millis(1000).share_of(time));
    case.add(Finding {
        details: vec![format!(
            "{} copies, mostly {way} the GPU, moved {} at {}/s, where pinned memory reaches about {}/s",
            copies.all.count,
            copies.all.bytes,
            rate(transfer),
            rate(pinned)
        )],
        evidence: json!({ "count": copies.all.count, "bytes": copies.all.bytes, "transfer_ns": transfer }),
        stack: copies.site(),
        fix: case.cure(
            "Allocate the host buffer once with cudaMallocHost, or pin it with cudaHostRegister.",
            "Use DataLoader(pin_memory=True) or a reused pinned tensor, and copy with non_blocking=True.",
            "Copy through a pinned array that is made once (cupyx.empty_pinned, numba.cuda.pinned_array), or keep the data on the GPU.",
        ),
        ..loss.finding("pageable-copy", "Copying through pageable memory cost")
    })
}
