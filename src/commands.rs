//! What each command does with its options, and where its result goes.

use crate::cli::{Cli, Gate, Output, Top};
use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use clap_complete::Shell;
use cuwhy::check::{self, Budget};
use cuwhy::compare::Comparison;
use cuwhy::files::Stream;
use cuwhy::launch::{self, Duty, Folder, Rank, Recording, bundle};
use cuwhy::names::plain;
use cuwhy::report::{Reading, Report};
use cuwhy::sites::Symbols;
use cuwhy::suite::{Check, Suite, Verdict};
use cuwhy::top::{Snapshot, Watcher};
use cuwhy::view::{self, Format, Live, Page, Viewable};
use cuwhy::{export, progress, prove, trace};
use cuwhy_test_catalog::{APPS, App, Stage};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// `run` keeps the usual statuses for the program.
pub const RUN_FAILED: u8 = 125;
const REFRESH: Duration = Duration::from_secs(1);

fn say(message: &str) {
    let _ = writeln!(io::stderr(), "cuwhy: {}", plain(message));
}

pub fn complain(message: &str, status: u8) -> ExitCode {
    say(message);
    ExitCode::from(status)
}

fn show(
    result: &impl Viewable,
    format: Format,
    trace: Option<&Path>,
    mut to: impl Write + Stream + IsTerminal,
) -> io::Result<()> {
    view::write(result, format, &Page { trace, ..Page::of(&to) }, &mut to)
}

pub fn run(output: Option<PathBuf>, recording: &Recording, words: &[OsString]) -> Result<ExitCode> {
    let rank = Rank::from_environment();
    let folder = match output {
        Some(path) => Folder::at(&path, recording.share, rank)?,
        None => Folder::named_after(&words[0], recording.share, rank)?,
    };
    let command = launch::command(words);
    let recorded = launch::record(command, words, &folder, recording, launch::release_streams)?;
    let (exit, path) = (recorded.exit, folder.path());
    // Whatever becomes of the report, the status is the program's.
    match folder.duty(exit) {
        Duty::Report(_) if recorded.has_only_started_others(&folder) => say(&format!(
            "the command has ended with no CUDA call yet, and what it started is still running. Later: cuwhy report {}",
            path.display()
        )),
        Duty::Report(_turn) => match Report::of_run(recorded, &folder, &recording.symbols) {
            Ok(report) => drop(show(&report, Format::Text, Some(path), io::stderr())),
            Err(error) => say(&format!("{error:#}")),
        },
        Duty::PointToReport => say(&format!(
            "a rank has ended with {exit}. For the job's report: cuwhy report {}",
            path.display()
        )),
        Duty::Leave => {}
    }
    Ok(launch::end_as(exit))
}

fn deliver(result: &impl Viewable, output: &Output, trace: Option<&Path>) -> Result<()> {
    let Some(path) = &output.file else {
        return Ok(show(result, output.format(), trace, io::stdout())?);
    };
    show(result, output.format(), trace, create(path)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn reader_for(format: Format) -> fn(&Path, &Reading) -> Result<Report> {
    if format == Format::Html { Report::read_with_excerpts } else { Report::read }
}

pub fn report(path: &Path, reading: &Reading, output: &Output) -> Result<()> {
    deliver(&reader_for(output.format())(path, reading)?, output, (!reading.redact).then_some(path))
}

pub fn compare(paths: [&Path; 2], reading: &Reading, output: &Output) -> Result<()> {
    let reports = Report::read_all(&paths, reading, reader_for(output.format()))?;
    for (report, path) in reports.iter().zip(paths) {
        let path = path.display();
        ensure!(
            !report.calls.is_empty(),
            "{path} holds no CUDA call, so there is nothing to compare"
        );
    }
    let comparison = Comparison::new(&reports[0], &reports[1]);
    deliver(&Comparison { reports, ..comparison }, output, None)
}

pub fn prove(words: &[OsString], options: &prove::Options, output: &Output) -> Result<()> {
    // Before the runs, so that a mistyped path does not lose them.
    let file = output.file.as_deref().map(create).transpose()?;
    let keeps_stdout = matches!(output.format(), Format::Json | Format::Html)
        && file.is_none()
        && !io::stdout().is_terminal();
    let proof = prove::run(words, options, keeps_stdout, say)?;
    Ok(match file {
        Some(file) => show(&proof, output.format(), None, file),
        None => show(&proof, output.format(), None, io::stdout()),
    }?)
}

fn judge(gate: &Gate) -> Result<Suite> {
    let mut budget = gate.budget.as_deref().map(Budget::read).transpose()?.unwrap_or_default();
    budget.tolerance = gate.tolerance.or(budget.tolerance);
    let paths =
        Vec::from_iter([&gate.trace].into_iter().chain(&gate.baseline).map(PathBuf::as_path));
    let reports = Report::read_all(&paths, &gate.reading, Report::read)?;
    Ok(check::run(&reports[0], &budget, reports.get(1)))
}

pub fn check(gate: &Gate) -> Result<ExitCode> {
    let result = judge(gate);
    let unread = |error: &anyhow::Error| {
        let check = Check {
            name: "the input can be read".into(),
            verdict: Verdict::Unjudged(format!("{error:#}")),
            time: None,
            remark: None,
        };
        Suite { name: "check".into(), checks: vec![check] }
    };
    // An earlier run's results must not stay in place of this one's.
    if let Some(file) = gate.junit.as_deref().map(create).transpose()? {
        result
            .as_ref()
            .map_err(unread)
            .as_ref()
            .map_or_else(|suite| suite, |suite| *suite)
            .write_junit(file)?;
    }
    let suite = result?;
    let _closed = suite.checks.iter().try_for_each(|check| writeln!(io::stdout(), "{check}"));
    Ok(suite.exit_code().into())
}

/// Returns the last look, if the program ended while it was being watched.
fn follow(watcher: &mut Watcher, mut snapshot: Snapshot) -> Result<Option<Snapshot>> {
    progress::turn_off();
    let (live, mut cost) = (Live::start()?, Duration::ZERO);
    while snapshot.running {
        live.draw(&view::snapshot(&snapshot, &Page::of(&io::stdout())))?;
        // A large job takes long to read, and its cores are the job's.
        if !live.wait(REFRESH.max(cost * 4))? {
            return Ok(None);
        }
        let began = Instant::now();
        snapshot = watcher.look()?;
        cost = began.elapsed();
    }
    Ok(Some(snapshot))
}

pub fn top(options: &Top) -> Result<()> {
    ensure!(options.last.0 > 0, "--last has to be more than nothing");
    let symbols = Symbols::new(Default::default(), options.symbols.clone(), false);
    let mut watcher = Watcher::new(&options.trace, options.last, symbols);
    let (snapshot, mut stdout) = (watcher.first_look()?, io::stdout());
    if options.format == "json" {
        return Ok(writeln!(stdout, "{}", serde_json::to_string_pretty(&snapshot)?)?);
    }
    let is_live = snapshot.running && !options.once && stdout.is_terminal();
    let last = if is_live { follow(&mut watcher, snapshot)? } else { Some(snapshot) };
    let page = Page::of(&stdout);
    Ok(last.map_or(Ok(()), |last| writeln!(stdout, "{}", view::snapshot(&last, &page)))?)
}

pub fn export(path: &Path, reading: &Reading, format: export::Format, to: &Path) -> Result<()> {
    let trace = reading.trace(path)?;
    trace.unreadable.iter().for_each(|it| say(&format!("{} is left out: {}", it.name, it.why)));
    ensure!(!trace.processes.is_empty(), "{} holds no CUDA call to export", path.display());
    match format {
        export::Format::Parquet => export::parquet::write(&trace, reading.symbols_for(&trace), to),
        export::Format::Perfetto => export::perfetto::write(&trace, create(to)?)
            .with_context(|| format!("cannot write {}", to.display())),
    }
}

pub fn lib(output: Option<PathBuf>, simulated_driver: bool) -> Result<()> {
    let path = match output {
        Some(folder) if folder.is_dir() => bundle::write_shim(&folder.join(bundle::PROXY_NAME))?,
        Some(path) => bundle::write_shim(&path)?,
        None if simulated_driver => bundle::simulated_driver()?,
        None => bundle::shim()?,
    };
    Ok(io::stdout().write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?)
}

pub fn list_apps() -> Result<()> {
    let note = |app: &App| if app.stage == Stage::Simulated { " (always simulated)" } else { "" };
    APPS.iter().try_for_each(|app| {
        Ok(writeln!(io::stdout(), "{:18}{}{}", app.name, app.fault, note(app))?)
    })
}

pub fn demo(name: &str, cured: bool, format: Format, output: Option<PathBuf>) -> Result<()> {
    let app = APPS.iter().find(|app| app.name == name).context("there is no such app")?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let folder = Folder::at(output.as_deref().unwrap_or(scratch.path()), false, None)?;
    let recorded = launch::demo::record(app, cured, &folder, launch::demo::has_gpu())?;
    let mut report = Report::of_run(recorded, &folder, &[])?;
    if format == Format::Html {
        report = Report::read_with_excerpts(folder.path(), &Reading::default())?;
    }
    Ok(show(&report, format, output.as_deref(), io::stdout())?)
}

pub fn smoke(require_gpu: bool, junit: Option<PathBuf>) -> Result<ExitCode> {
    let has_gpu = launch::demo::has_gpu();
    ensure!(has_gpu || !require_gpu, "--require-gpu was given, and there is no GPU");
    let junit = junit.map(|path| create(&path)).transpose()?;
    let suite = cuwhy::smoke::run(has_gpu, &mut io::stdout())?;
    junit.map(|file| suite.write_junit(file)).transpose()?;
    Ok(suite.exit_code().into())
}

pub fn explain(id: Option<&str>) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", view::explain::render(id, &Page::of(&io::stdout())))?)
}

pub fn completions(shell: Shell) -> Result<()> {
    // It panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "cuwhy", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn manual(folder: Option<&Path>) -> Result<()> {
    let command = Cli::command().disable_help_subcommand(true);
    let Some(folder) = folder else {
        return Ok(clap_mangen::Man::new(command).render(&mut io::stdout())?);
    };
    fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

/// A file for results, which is never part of a trace.
fn create(path: &Path) -> Result<File> {
    ensure!(
        !trace::is_trace_file(path),
        "{} is part of a trace: choose another file",
        path.display()
    );
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}
