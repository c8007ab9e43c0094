//! The result of `prove` for a terminal.

use super::Page;
use super::screen::{Screen, Tone};
use crate::prove::{CURABLE, Observing, Proof};

pub fn render(proof: &Proof, page: &Page) -> String {
    let mut screen = Screen::new(page);
    let Some(Observing { bare_ns, recorded_ns, interval, .. }) = &proof.observing else {
        screen.say(
            "",
            &format!(
                "Nothing was run. The findings that prove can cure are {}.",
                CURABLE.join(", ")
            ),
        );
        return screen.lines.join("\n");
    };
    if proof.simulated {
        screen.say("", super::words::SIMULATED);
    }
    if proof.trials.is_empty() {
        screen.say("", "Nothing was found that can be cured from outside.");
    }
    for (trial, number) in proof.trials.iter().zip(1..) {
        let (low, high) = (trial.interval.low, trial.interval.high);
        let (tone, gain) = match () {
            () if low > 1.0 => (Tone::Good, format!("{:.2} times as fast", trial.speedup)),
            () if high < 1.0 => {
                (Tone::Warning, format!("Slower, at {:.2} times the speed,", trial.speedup))
            }
            () => (Tone::Plain, "No clear gain".into()),
        };
        screen.stress(
            tone,
            &format!("{number}. "),
            &format!("{gain} with {}  [{}]", trial.cure, trial.id),
        );
        screen.say(
            "   ",
            &format!(
                "{} in place of {}; the 95% interval is {low:.2} to {high:.2} times",
                trial.cured_ns, trial.baseline_ns
            ),
        );
        screen.say(
            "   ",
            match trial.same_output {
                Some(true) => "The output was the same.",
                Some(false) => "The output was NOT the same.",
                None => "The output differs from run to run, so it could not be compared.",
            },
        );
        screen.say("   ", &trial.fix);
    }
    if !proof.uncured.is_empty() {
        screen.say(
            "",
            &format!(
                "These need a change to the program or the machine: {}.",
                proof.uncured.join(", ")
            ),
        );
    }
    screen.skip();
    let effect = if (interval.low..=interval.high).contains(&1.0) {
        "made no clear difference"
    } else {
        "changed the time"
    };
    screen.say(
        "",
        &format!(
            "Observing {effect}: {recorded_ns} recorded and {bare_ns} bare ({:.2} to {:.2} times).",
            interval.low, interval.high
        ),
    );
    screen.lines.join("\n")
}
