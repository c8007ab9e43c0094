//! `cuwhy check`: holds a run to a budget and a baseline. It never passes by seeing nothing.

mod budget;

use crate::compare::{self, Comparison};
use crate::names::joined;
use crate::report::{Extent, Finding, Frames, Report};
use crate::rules::Severity;
use crate::suite::{Check, Suite, Verdict};
use crate::units::{Count, Delta, Nanos, percent};
pub use budget::Budget;
use cuwhy_format::api::{FUNCTIONS, FunctionId, Layer};
use cuwhy_format::definition::Area;
use cuwhy_format::ledger::Activity;

pub const DEFAULT_TOLERANCE: f64 = 0.1;
const NO_FRAMES: &str = "no frames were found; name them with --frame";

/// What was found, and whether that is within the limit.
type Outcome = (String, bool);

/// Going over a limit fails whatever else was missed. Staying under it passes only if nothing was.
fn check(name: String, outcome: Result<Outcome, String>, missing: Option<String>) -> Check {
    let verdict = match (outcome, missing) {
        (Ok((found, false)), _) => Verdict::Failed(found),
        (Err(why), _) | (_, Some(why)) => Verdict::Unjudged(why),
        (Ok((_, true)), None) => Verdict::Passed,
    };
    Check { name, verdict, time: None, remark: None }
}

fn missing(report: &Report, areas: &[Area]) -> Option<String> {
    // A part of a run always lacks nested and quick calls, which `calls` allows for.
    let matters = |area: &Area| areas.contains(area) && !(report.partial && *area == Area::Totals);
    let gap = report.coverage.iter().find(|it| matters(&it.area) && it.state != Extent::Full)?;
    Some(format!("not everything was observed: {}", gap.why.as_deref().unwrap_or_default()))
}

fn emptiness(report: &Report) -> Option<String> {
    report.calls.is_empty().then(|| "the trace holds no CUDA call".into())
}

fn findings(report: &Report, budget: &Budget) -> Check {
    let (worst_allowed, name) = match budget.fails_on_warnings {
        true => (Severity::Note, "no errors or warnings"),
        false => (Severity::Warning, "no errors"),
    };
    let serious = report
        .findings
        .iter()
        .filter(|it| it.severity < worst_allowed && !budget.allow.contains(&it.id));
    let found: Vec<_> = serious.map(|it| format!("{} [{}]", it.summary, it.id)).collect();
    let unread = report.unreadable.then(|| missing(report, &[Area::Processes])).flatten();
    // A server is ended by a signal or by Ctrl-C, and has done its work all the same.
    let ending = report.exit.filter(|exit| exit.is_failure()).map(|exit| {
        format!(
            "the program {} {exit}",
            if exit.is_crash() { "was killed by" } else { "ended with" }
        )
    });
    let is_ungated = |it: &&Finding| {
        it.severity == Severity::Warning
            && !budget.fails_on_warnings
            && !budget.allow.contains(&it.id)
    };
    let ungated = joined(report.findings.iter().filter(is_ungated).map(|it| it.id.into()));
    let mut check = check(name.into(), Ok((found.join("; "), found.is_empty())), unread.or(ending));
    check.remark = ungated.map(|ids| format!("set fail_on to gate its warnings: {ids}"));
    check
}

fn calls(report: &Report, function: FunctionId, limit: f64, per_frame: bool) -> Check {
    let function = &FUNCTIONS[usize::from(function)];
    let call = report.calls.iter().find(|call| call.name == function.name);
    let outcome = match (per_frame, &report.frames) {
        (false, _) => Ok(call.map_or(0.0, |it| it.count.0 as f64)),
        (true, Some(frames)) => {
            Ok(call.map_or(0.0, |it| (it.loop_count.share_of(frames.all) * 10.0).round() / 10.0))
        }
        (true, None) => Err(NO_FRAMES.into()),
    };
    let layer = if function.layer == Layer::Driver { Area::Driver } else { Area::Runtime };
    let is_off_timeline = report.partial && (function.cell.is_some() || call.is_none());
    let gap = missing(report, &[Area::Processes, layer, Area::Totals]);
    let gap = gap
        .or(is_off_timeline.then(|| "a part of a run does not count quick or nested calls".into()));
    let name = format!(
        "at most {limit} calls of {}{}",
        function.name,
        if per_frame { " a frame" } else { "" }
    );
    check(name, outcome.map(|count| (format!("there were {count}"), count <= limit)), gap)
}

fn regression(report: &Report, baseline: &Report, tolerance: f64, allow: &[&str]) -> Check {
    let comparison = Comparison::new(baseline, report);
    let counted = || comparison.causes.iter().filter(|cause| !allow.contains(&cause.id));
    let excess: Delta = counted().map(|cause| cause.delta_ns).sum();
    let first =
        counted().next().map(|it| format!("{} [{}]", it.summary, it.id)).unwrap_or_default();
    let outcome = match (emptiness(baseline), comparison.verdict) {
        (Some(_), _) => Err("the baseline holds no CUDA call".into()),
        _ if baseline.simulated != report.simulated => {
            Err("only one of the runs used the simulated driver".into())
        }
        (_, compare::Verdict::Incomparable) if !first.is_empty() => Err(first),
        (_, compare::Verdict::Slower) => Ok((
            format!("it is {}: {first}", comparison.change()),
            excess <= Delta::between(Nanos::ZERO, comparison.baseline_ns.times(tolerance)),
        )),
        _ => Ok((String::new(), true)),
    };
    check(format!("at most {} slower than the baseline", percent(tolerance)), outcome, None)
}

pub fn run(report: &Report, budget: &Budget, baseline: Option<&Report>) -> Suite {
    let suite = |checks| Suite { name: "check".into(), checks };
    if let Some(why) = emptiness(report) {
        return suite(vec![check("the run".into(), Err(why), None)]);
    }
    let mut checks = vec![findings(report, budget)];
    checks.extend(budget.max_failures.map(|limit| {
        let count: Count = report.failures.iter().filter(|it| !it.benign).map(|it| it.count).sum();
        let gap = missing(report, &[Area::Processes, Area::Driver, Area::Runtime, Area::Totals]);
        check(
            format!("at most {limit} failed calls"),
            Ok((format!("there were {count}"), count <= limit)),
            gap,
        )
    }));
    checks.extend(budget.max_console_share.map(|limit| {
        let console = report.time_ns.get(&Activity::Console).copied().unwrap_or_default();
        let share = console.share_of(report.time_ns.values().copied().sum());
        let outcome = Ok((format!("it took {}", percent(share)), share <= limit));
        check(
            format!("at most {} of the time in console output", percent(limit)),
            outcome,
            missing(report, &[Area::Processes, Area::Console]),
        )
    }));
    for (limits, per_frame) in [(&budget.calls, false), (&budget.calls_per_frame, true)] {
        checks.extend(
            limits.iter().map(|(function, limit)| calls(report, *function, *limit, per_frame)),
        );
    }
    checks.extend(budget.frames.iter().map(|(position, limit)| {
        let judge = |it: &Frames| {
            let worst = it.worst.first().map_or(it.p99_ns, |worst| worst.duration_ns);
            let time = [it.p50_ns, it.p99_ns, worst][*position];
            let over = it.worst.iter().filter(|frame| frame.duration_ns > *limit);
            let over = Vec::from_iter(over.map(ToString::to_string)).join(", ");
            (format!("it is {time}; the worst over it: {over}"), time <= *limit)
        };
        let outcome = report.frames.as_ref().map(judge).ok_or(NO_FRAMES.into());
        let name = budget::PERCENTILES[*position];
        check(
            format!("{name} frame time at most {limit}"),
            outcome,
            missing(report, &[Area::Timeline]),
        )
    }));
    let tolerance = budget.tolerance.unwrap_or(DEFAULT_TOLERANCE);
    checks.extend(baseline.map(|baseline| regression(report, baseline, tolerance, &budget.allow)));
    suite(checks)
}
