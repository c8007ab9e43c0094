//! `gl-interop-stall`: mapping or uploading what is shared with OpenGL takes the frame.

use super::{Case, Finding};
use crate::units::{Count, Nanos};
use cuwhy_format::api::Kind;
use cuwhy_format::ledger::Activity;
use serde_json::json;
use std::collections::BTreeSet;

const FEWEST_REPEATS: Count = Count(10);
/// Handing a buffer over always takes a moment, and a render loop does little else.
const SLOW_CALL: Nanos = Nanos::millis(1);
const LEAST_SHARE: f64 = 0.2;

pub fn find(case: &mut Case) -> Option<()> {
    let slow = case.looped(|it| {
        Activity::of(it.function.kind) == Activity::Graphics
            && it.looped.count >= FEWEST_REPEATS
            && it.looped.time.per(it.looped.count) >= SLOW_CALL
    });
    let costliest =
        *slow.calls.first().filter(|_| slow.exposed.share_of(case.working) >= LEAST_SHARE)?;
    let loss = case.claim(slow.exposed)?;
    let (call, each) =
        (&costliest.function.name, costliest.looped.time.per(costliest.looped.count));
    let registered =
        case.process.calls.iter().filter(|it| it.function.kind == Kind::RegisterBuffer);
    let buffers: BTreeSet<_> = registered.filter_map(|it| it.label.as_deref()).collect();
    let mut details = vec![format!("{} calls of {call}, of {each} each", costliest.looped.count)];
    details.extend(buffers.iter().take(3).map(|buffer| format!("A shared buffer is {buffer}")));
    let fix = if call.contains("egister") {
        "Register the buffer or image once, and only map it in each frame."
    } else if buffers.iter().any(|buffer| !buffer.contains("_COPY")) {
        "Create the buffer as GL_DYNAMIC_COPY, so that it stays on the GPU, and check that OpenGL runs on the same GPU as CUDA."
    } else {
        "Register with cudaGraphicsRegisterFlagsWriteDiscard, keep pixels on the GPU, and check that OpenGL runs on the same GPU as CUDA."
    };
    case.add(Finding {
        details,
        evidence: json!({ "call": call, "count": costliest.looped.count, "total_ns": slow.all.time, "buffers": buffers }),
        stack: slow.site(),
        fix: fix.into(),
        ..loss.finding("gl-interop-stall", "Passing data between CUDA and OpenGL took")
    })
}
