//! `setup-in-loop`: plans, handles, generators, streams, graphs or modules are made again and again.

use super::case::Language;
use super::{Case, Finding};
use crate::sites::is_in;
use crate::units::Count;
use cuwhy_format::api::Thing;
use cuwhy_format::ledger::Activity;
use serde_json::json;
use std::collections::BTreeSet;

const FEWEST_REPEATS: Count = Count(10);
const MOST_SIZES: usize = 3;

const THINGS: [(Thing, &str, &str); 8] = [
    (
        Thing::FftPlan,
        "FFT plans",
        "Make one plan for each size before the loop, and only execute it there.",
    ),
    (Thing::Handle, "library handles", "Create the handle once for each thread, and keep it."),
    (
        Thing::Generator,
        "random number generators",
        "Create and seed the generator once, and keep it.",
    ),
    (Thing::Communicator, "communicators", "Create the communicator once, and keep it."),
    (Thing::Stream, "streams", "Create the streams once, and reuse them."),
    (
        Thing::Executable,
        "graphs",
        "Instantiate the graph once and launch it many times; cudaGraphExecUpdate changes its arguments.",
    ),
    (Thing::Module, "modules", "Load or compile each module once, and keep it."),
    (Thing::Texture, "texture objects", "Create the object once for each buffer, and keep it."),
];

pub fn find(case: &mut Case) -> Option<()> {
    THINGS.iter().for_each(|(thing, name, fix)| _ = judge(case, *thing, name, fix));
    recompiling(case)
}

/// New code in most frames: the compiler's time shows as a gap before each module is loaded.
fn recompiling(case: &mut Case) -> Option<()> {
    let (thread, frames) = (case.lead()?, case.process.frames.as_ref()?);
    let gaps = thread
        .pace
        .compiling
        .as_ref()
        .filter(|it| it.count >= FEWEST_REPEATS && it.count.share_of(frames.count) >= 0.5)?;
    let loads = case.looped(|it| it.function.kind.thing() == Some((Thing::Module, true)));
    let compiling = thread.looped(Activity::OwnCode).times(gaps.share);
    let loss = case.claim(compiling.times(thread.exposure(Activity::OwnCode)) + loads.exposed)?;
    let stack = gaps.to.site.clone().or(loads.site());
    let by_cudnn = stack.iter().flat_map(|it| &it.frames).any(|it| is_in(it, "cudnn"));
    let mut fix = case.cure(
        "Compile each kernel once, and pass what varies as arguments.",
        "A shape that changes in each step is the usual cause: pad to a few fixed shapes (in transformers, cache_implementation=\"static\").",
        "A shape or a constant that changes in each step is the usual cause: pad to a few fixed shapes, or pass it as an argument.",
    );
    if by_cudnn && case.language == Language::PyTorch {
        fix += " For attention, torch.backends.cuda.enable_cudnn_sdp(False) avoids the compiling.";
    }
    case.add(Finding {
        details: vec![format!(
            "{} times in {} frames, {} spent {} on the host and then called {}",
            gaps.count,
            frames.count,
            if by_cudnn { "cuDNN" } else { "the program" },
            gaps.time.per(gaps.count),
            gaps.to.call
        )],
        evidence: json!({ "call": gaps.to.call, "count": gaps.count, "total_ns": compiling + loads.all.time }),
        stack,
        fix,
        subject: "compiling".into(),
        ..loss.finding("setup-in-loop", "Compiling new kernels in every frame cost")
    })
}

fn judge(case: &mut Case, thing: Thing, name: &str, fix: &str) -> Option<()> {
    let [made, destroyed] = [true, false]
        .map(|makes| case.looped(|it| it.function.kind.thing() == Some((thing, makes))));
    let costliest = *made.calls.first()?;
    let count: Count = made
        .calls
        .iter()
        .filter(|it| it.function == costliest.function)
        .map(|it| it.looped.count)
        .sum();
    let sizes: Vec<_> = made.calls.iter().filter_map(|it| it.label.as_deref()).collect();
    let distinct = sizes.iter().collect::<BTreeSet<_>>().len();
    // Many modules or graphs that are all kept are many different ones, and so are plans of many sizes.
    let is_remade = !matches!(thing, Thing::Module | Thing::Executable)
        || destroyed.all.count >= FEWEST_REPEATS;
    let repeats = count - Count(distinct as u64);
    (repeats >= FEWEST_REPEATS && is_remade).then_some(())?;
    let loss = case.claim_in(
        Activity::Setup,
        (made.exposed + destroyed.exposed).times(repeats.share_of(count)),
    )?;
    let call = &costliest.function.name;
    let mut details = vec![format!(
        "{count} calls of {call}, each taking {} with its clean-up",
        (made.all.time + destroyed.all.time).per(count)
    )];
    let shown: Vec<_> = sizes.iter().copied().take(MOST_SIZES).collect();
    if !shown.is_empty() {
        details.push(format!(
            "Sizes: {}{}",
            shown.join("; "),
            if distinct > MOST_SIZES { "; and others" } else { "" }
        ));
    }
    case.add(Finding {
        details,
        evidence: json!({ "call": call, "count": count, "total_ns": made.all.time + destroyed.all.time, "sizes": shown }),
        stack: made.site(),
        fix: fix.into(),
        subject: name.into(),
        ..loss.finding("setup-in-loop", &format!("Making {name} again and again cost"))
    })
}
