//! `cuwhy smoke`: every bundled app, in both forms, against its known answers.

use crate::launch::{Folder, demo};
use crate::report::Report;
use crate::rules::Severity;
use crate::suite::{Check, Suite, Verdict};
use anyhow::{Context, Result, ensure};
use cuwhy_test_catalog::{APPS, App, Stage};
use std::io::Write;
use std::time::Instant;

/// A crowded machine can hold an app up, and that is then its true first finding.
const MOST_TRIES: usize = 3;

/// The app has checked its kernels' results itself.
fn record(app: &App, cured: bool, has_gpu: bool) -> Result<Report> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let folder = Folder::at(scratch.path(), false, None)?;
    let report = Report::of_run(demo::record(app, cured, &folder, has_gpu)?, &folder, &[])?;
    let is_simulated = app.stage == Stage::Simulated || !has_gpu;
    ensure!(report.simulated == is_simulated, "it ran on the wrong driver");
    let kernels: u64 =
        report.kernels.iter().map(|kernel| (kernel.launches + kernel.replayed).0).sum();
    let expected = app.kernels[usize::from(cured)];
    ensure!(kernels == expected, "{kernels} kernels were recorded, and {expected} ran");
    Ok(report)
}

fn judge(app: &App, cured: bool, report: &Report) -> Result<()> {
    if cured {
        let is_wrong = |id, severity| id == app.name || severity == Severity::Error;
        let wrong = report.findings.iter().find(|it| is_wrong(it.id, it.severity));
        ensure!(wrong.is_none(), "it was told: {}", wrong.map_or("", |it| &it.summary));
    } else {
        let first = report.findings.first().context("nothing was found")?;
        ensure!(first.id == app.name, "{} came first: {}", first.id, first.summary);
    }
    Ok(())
}

/// A wrong count or result fails at once. A wrong finding is shown, and the app is run again.
fn verify(
    app: &App,
    cured: bool,
    has_gpu: bool,
    mut say: impl FnMut(&anyhow::Error),
) -> Result<()> {
    for _ in 1..MOST_TRIES {
        match judge(app, cured, &record(app, cured, has_gpu)?) {
            Ok(()) => return Ok(()),
            Err(error) => say(&error),
        }
    }
    judge(app, cured, &record(app, cured, has_gpu)?)
}

/// Prints each result as it comes.
pub fn run(has_gpu: bool, to: &mut impl Write) -> Result<Suite> {
    let driver = if has_gpu { "the real driver" } else { "the simulated driver" };
    writeln!(
        to,
        "Using {driver}{}.",
        if has_gpu { " and GPU" } else { ": there is no GPU, and none is tested" }
    )?;
    let (began, mut checks) = (Instant::now(), Vec::new());
    for (app, cured) in APPS.iter().flat_map(|app| [(app, false), (app, true)]) {
        let (start, is_staged) = (Instant::now(), app.stage == Stage::Simulated);
        let name = [
            app.name,
            if cured { ", cured" } else { "" },
            if is_staged && has_gpu { " (simulated)" } else { "" },
        ]
        .concat();
        let result =
            verify(app, cured, has_gpu, |why| drop(writeln!(to, "again     {name}: {why}")));
        let verdict =
            result.map_or_else(|error| Verdict::Failed(format!("{error:#}")), |()| Verdict::Passed);
        let check = Check { name, verdict, time: Some(start.elapsed()), remark: None };
        writeln!(to, "{check}")?;
        checks.push(check);
    }
    let suite = Suite { name: format!("smoke on {driver}"), checks };
    let (all, seconds) = (suite.checks.len(), began.elapsed().as_secs_f64());
    writeln!(to, "{} of {all} passed on {driver}, in {seconds:.0} s.", all - suite.failures())?;
    Ok(suite)
}
