//! A comparison for a terminal.

use super::Page;
use super::screen::{Screen, Tone};
use crate::compare::{Comparison, Verdict};
use crate::names::demangle::distinct;
use crate::units::{Count, Nanos, dimensions};

const MOST_KERNELS: usize = 5;
const MOST_SHAPES: usize = 6;
pub const SIMULATED: &str = "This compares a run on cuwhy's simulated driver, not on a GPU.";
pub const SEVERAL_CHANGED: &str =
    "Several things changed at once. Change one at a time to be sure which matters.";

pub fn headline(comparison: &Comparison) -> String {
    let Comparison { before, after, .. } = comparison;
    let times = match before.frames.zip(after.frames).filter(|_| comparison.per_frame) {
        Some((was, is)) => format!(
            "{} a frame over {was} frames, and then {} over {is}",
            before.working_ns.per(was),
            after.working_ns.per(is)
        ),
        None => format!("{} of working time, and then {}", before.working_ns, after.working_ns),
    };
    let verdict = match comparison.verdict {
        Verdict::Slower | Verdict::Faster => format!("The second run is {}", comparison.change()),
        Verdict::Same => format!("No difference beyond the noise of {}", comparison.noise_ns),
        Verdict::Incomparable => "The runs cannot be compared".into(),
    };
    format!("{verdict}: {times}")
}

pub fn render(comparison: &Comparison, page: &Page) -> String {
    let mut screen = Screen::new(page);
    let tone = match comparison.verdict {
        Verdict::Slower => Tone::Warning,
        Verdict::Faster | Verdict::Same => Tone::Good,
        Verdict::Incomparable => Tone::Error,
    };
    screen.stress(tone, "cuwhy: ", &headline(comparison));
    if comparison.before.simulated || comparison.after.simulated {
        screen.say("       ", SIMULATED);
    }
    for (cause, number) in comparison.causes.iter().zip(1..) {
        screen.skip();
        screen.say(
            &format!("{number}. "),
            &format!("{}  {}  [{}]", cause.delta_ns, cause.summary, cause.id),
        );
        cause.next.iter().for_each(|next| screen.say("   ", next));
    }
    let known = |value: &Option<String>| crate::names::cut(value.as_deref().unwrap_or("none"), 40);
    screen.table(
        ["Difference", "before", "after"],
        comparison
            .differences
            .iter()
            .map(|it| [it.what.clone(), known(&it.before), known(&it.after)]),
    );
    if comparison.several_changed {
        screen.skip();
        screen.say("", SEVERAL_CHANGED);
    }
    let size = |size: Option<[u32; 3]>| size.map_or("-".into(), dimensions);
    let time = |time: Option<Nanos>| time.map_or("-".into(), |time| time.to_string());
    let names =
        Vec::from_iter(comparison.kernels.iter().take(MOST_KERNELS).map(|it| it.name.as_str()));
    let shapes = comparison.kernels.iter().zip(distinct(&names)).flat_map(|(kernel, name)| {
        // An even choice among many shapes still shows how the change follows the size.
        let chosen = kernel.shapes.iter().step_by(kernel.shapes.len().div_ceil(MOST_SHAPES).max(1));
        chosen.map(move |shape| {
            let ([was, is], [earlier, later]): (_, [Count; 2]) = (shape.each_ns, shape.launches);
            let ratio =
                was.zip(is).map_or("-".into(), |(was, is)| format!("{:.2}", is.share_of(was)));
            let launches =
                if earlier == later { later.to_string() } else { format!("{earlier}, {later}") };
            [
                name.clone(),
                size(shape.grid),
                size(shape.block),
                time(was),
                time(is),
                ratio,
                launches,
            ]
        })
    });
    screen.table(["Kernel", "grid", "block", "before", "after", "ratio", "launches"], shapes);
    screen.lines.join("\n")
}
