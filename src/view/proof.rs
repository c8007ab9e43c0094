//! The result of `prove` for a terminal, and its sentences for the other views.

use super::Page;
use super::screen::{Screen, Tone};
use super::words::SIMULATED;
use crate::prove::{CURABLE, Observing, Proof, Trial};

pub fn opening(proof: &Proof) -> Vec<String> {
    if proof.observing.is_none() {
        let curable = CURABLE.join(", ");
        return vec![format!("Nothing was run. The findings that prove can cure are {curable}.")];
    }
    let nothing = "Nothing was found that can be cured from outside.";
    let lines = [proof.simulated.then_some(SIMULATED), proof.trials.is_empty().then_some(nothing)];
    lines.into_iter().flatten().map(Into::into).collect()
}

pub fn gain(trial: &Trial) -> (Tone, String) {
    let (tone, gain) = match () {
        () if trial.interval.low > 1.0 => {
            (Tone::Good, format!("{:.2} times as fast", trial.speedup))
        }
        () if trial.interval.high < 1.0 => {
            (Tone::Warning, format!("Slower, at {:.2} times the speed,", trial.speedup))
        }
        () => (Tone::Plain, "No clear gain".into()),
    };
    (tone, format!("{gain} with {}", trial.cure))
}

pub fn remarks(trial: &Trial) -> [String; 2] {
    let times = format!(
        "{} in place of {}; the 95% interval is {:.2} to {:.2} times",
        trial.cured_ns, trial.baseline_ns, trial.interval.low, trial.interval.high
    );
    let output = match trial.same_output {
        Some(true) => "The output was the same.",
        Some(false) => "The output was NOT the same.",
        None => "The output differs from run to run, so it could not be compared.",
    };
    [times, output.into()]
}

/// An empty line parts two paragraphs.
pub fn closing(proof: &Proof) -> Vec<String> {
    let Some(Observing { bare_ns, recorded_ns, interval, .. }) = &proof.observing else {
        return Vec::new();
    };
    let uncured = (!proof.uncured.is_empty()).then(|| {
        format!("These need a change to the program or the machine: {}.", proof.uncured.join(", "))
    });
    let effect = if (interval.low..=interval.high).contains(&1.0) {
        "made no clear difference"
    } else {
        "changed the time"
    };
    let observing = format!(
        "Observing {effect}: {recorded_ns} recorded and {bare_ns} bare ({:.2} to {:.2} times).",
        interval.low, interval.high
    );
    uncured.into_iter().chain([String::new(), observing]).collect()
}

pub fn render(proof: &Proof, page: &Page) -> String {
    let mut screen = Screen::new(page);
    opening(proof).iter().for_each(|line| screen.say("", line));
    for (trial, number) in proof.trials.iter().zip(1..) {
        let (tone, gain) = gain(trial);
        screen.stress(tone, &format!("{number}. "), &format!("{gain}  [{}]", trial.id));
        remarks(trial).iter().chain([&trial.fix]).for_each(|line| screen.say("   ", line));
    }
    for line in closing(proof) {
        if line.is_empty() { screen.skip() } else { screen.say("", &line) }
    }
    screen.lines.join("\n")
}
