//! `cuwhy prove`: cures a program's findings from outside, and measures the gain.

mod cures;
mod relay;
mod runner;

use crate::rules::Severity;
use crate::units::{Count, Nanos};
use anyhow::Result;
pub use cures::CURABLE;
use cures::Cure;
use runner::{Output, Runner, Way};
use serde::Serialize;
use std::ffi::OsString;

const SCHEMA: u32 = 1;
/// One finds what to cure, and two show whether the output differs by itself.
const FIRST_RUNS: u64 = 3;
/// Student's t for a 95% interval, from one degree of freedom up. Past these the last will do.
const STUDENT: [f64; 15] =
    [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13];

#[derive(Clone, clap::Args)]
pub struct Options {
    /// How many times to run each of the bare program, the recorded one and each cure
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u64).range(2..=1000))]
    pub runs: u64,
    /// Give up if one run takes longer than this, such as 30s or 5m
    #[arg(long, value_name = "TIME", value_parser = Nanos::parse)]
    pub timeout: Option<Nanos>,
    /// Say what would be run, and run nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// A ratio of times, with its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Ratio {
    pub low: f64,
    pub high: f64,
    #[serde(skip)]
    pub mean: f64,
}

impl Ratio {
    /// Each pair was run in the same round, so whatever drifts hits both alike.
    fn of(above: &[Nanos], below: &[Nanos]) -> Self {
        let logs: Vec<_> =
            above.iter().zip(below).map(|(above, below)| above.share_of(*below).ln()).collect();
        let count = logs.len() as f64;
        let mean = logs.iter().sum::<f64>() / count;
        let variance = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let margin = STUDENT[(logs.len() - 2).min(STUDENT.len() - 1)] * (variance / count).sqrt();
        Self { low: (mean - margin).exp(), high: (mean + margin).exp(), mean: mean.exp() }
    }
}

#[derive(Serialize)]
pub struct Trial {
    pub id: &'static str,
    pub cure: String,
    pub baseline_ns: Nanos,
    pub cured_ns: Nanos,
    pub speedup: f64,
    #[serde(flatten)]
    pub interval: Ratio,
    /// `None` if the output differs from run to run with no cure at all.
    pub same_output: Option<bool>,
    pub fix: String,
}

/// The recorded program's time over the bare one's.
#[derive(Serialize)]
pub struct Observing {
    pub bare_ns: Nanos,
    pub recorded_ns: Nanos,
    pub slowdown: f64,
    #[serde(flatten)]
    pub interval: Ratio,
}

#[derive(Serialize)]
pub struct Proof {
    pub schema: u32,
    pub simulated: bool,
    /// How many times the program was run.
    pub runs: Count,
    pub trials: Vec<Trial>,
    pub observing: Option<Observing>,
    /// The findings that have no cure from outside.
    pub uncured: Vec<&'static str>,
}

fn mean(times: &[Nanos]) -> Nanos {
    times.iter().copied().sum::<Nanos>().per(Count(times.len() as u64))
}

/// Nothing is known if stdout differs between the two references. If only stderr does, it is left out.
fn is_same([first, second]: &[Output; 2], output: &Output) -> Option<bool> {
    let mut steady =
        first.iter().zip(second).zip(output).filter(|((first, second), _)| first == second);
    (first.first() == second.first()).then(|| steady.all(|((first, _), own)| first == own))
}

/// `say` is told what is about to be run. With `keeps_stdout` the program's stdout goes to stderr.
pub fn run(
    words: &[OsString],
    options: &Options,
    keeps_stdout: bool,
    say: impl Fn(&str),
) -> Result<Proof> {
    let rounds = options.runs;
    let mut proof = Proof {
        schema: SCHEMA,
        simulated: false,
        runs: Count::ZERO,
        trials: Vec::new(),
        observing: None,
        uncured: Vec::new(),
    };
    let verb = if options.dry_run { "would" } else { "will" };
    say(&format!(
        "prove {verb} run the program up to {} times, and {} more for each cure that its first run calls for",
        FIRST_RUNS + 2 * rounds,
        rounds + 1
    ));
    if options.dry_run {
        return Ok(proof);
    }
    let mut runner = Runner::new(words, options.timeout, keeps_stdout)?;
    let report = runner.run(Way::Recorded, false)?.report;
    if let Some(error) =
        report.iter().flat_map(|it| &it.findings).find(|it| it.severity == Severity::Error)
    {
        say(&format!(
            "the program does not do all of its work, which flatters its times: {}",
            error.summary
        ));
    }
    let mut cures = Vec::new();
    for finding in report.iter().flat_map(|report| &report.findings) {
        match Cure::of(finding) {
            Some(cure) if cures.iter().all(|(other, _)| *other != cure) => {
                cures.push((cure, finding))
            }
            None if !proof.uncured.contains(&finding.id) => proof.uncured.push(finding.id),
            _ => {}
        }
    }
    let count = cures.len() as u64;
    proof.runs = Count(if count == 0 { 1 } else { FIRST_RUNS } + 2 * rounds + count * (rounds + 1));
    say(&format!("{} to try, in {} runs in all", Count(count).of("cure", "cures"), proof.runs));

    // These runs are not timed, since taking the output changes the time. They fill any cache too.
    let mut same_outputs = Vec::new();
    if count > 0 {
        let references =
            [runner.run(Way::Recorded, true)?.output, runner.run(Way::Recorded, true)?.output];
        for (cure, _) in &cures {
            same_outputs.push(is_same(&references, &runner.run(Way::Cured(cure), true)?.output));
        }
    }
    let ways: Vec<_> = [Way::Bare, Way::Recorded]
        .into_iter()
        .chain(cures.iter().map(|(cure, _)| Way::Cured(cure)))
        .collect();
    let mut times = vec![Vec::new(); ways.len()];
    for round in 0..rounds as usize {
        for index in (0..ways.len()).map(|index| (index + round) % ways.len()) {
            times[index].push(runner.run(ways[index], false)?.time);
        }
    }

    let (bare, recorded, interval) = (&times[0], &times[1], Ratio::of(&times[1], &times[0]));
    proof.observing = Some(Observing {
        bare_ns: mean(bare),
        recorded_ns: mean(recorded),
        slowdown: interval.mean,
        interval,
    });
    for (((cure, finding), cured), same_output) in cures.iter().zip(&times[2..]).zip(same_outputs) {
        let interval = Ratio::of(recorded, cured);
        proof.trials.push(Trial {
            id: finding.id,
            cure: cure.describe(),
            baseline_ns: mean(recorded),
            cured_ns: mean(cured),
            speedup: interval.mean,
            interval,
            same_output,
            fix: finding.fix.clone(),
        });
    }
    proof.trials.sort_by(|a, b| b.speedup.total_cmp(&a.speedup));
    proof.simulated = report.is_some_and(|report| report.simulated);
    Ok(proof)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students() {
        let ratio = Ratio::of(&[200, 220, 180].map(Nanos), &[Nanos(100); 3]);
        assert_eq!(
            [ratio.low, ratio.mean, ratio.high].map(|it| (it * 100.0).round()),
            [155.0, 199.0, 256.0]
        );
    }

    #[test]
    fn output_that_varies_by_itself_proves_nothing() {
        let timed_on_stderr = [vec![Some(1), Some(2)], vec![Some(1), Some(3)]];
        assert_eq!(is_same(&timed_on_stderr, &vec![Some(1), Some(4)]), Some(true));
        assert_eq!(is_same(&timed_on_stderr, &vec![Some(9), Some(4)]), Some(false));
        assert_eq!(
            is_same(&[vec![Some(1), Some(5)], vec![Some(2), Some(5)]], &vec![Some(3), Some(5)]),
            None
        );
    }
}
