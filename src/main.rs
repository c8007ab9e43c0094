mod cli;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::error::ErrorKind;
use cli::{Cli, Verb};
use cuwhy::launch::{self, Folder, NotStarted, Recording, bundle};
use cuwhy::report::{Reading, Report};
use cuwhy::trace;
use cuwhy::view::{self, Format, Page, plain};
use cuwhy_test_catalog::{APPS, App, Stage};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// `run` keeps the usual statuses for the program.
const RUN_FAILED: u8 = 125;
const MISTYPED: u8 = 2;

fn main() -> ExitCode {
    let is_run = std::env::args_os().nth(1).is_some_and(|verb| verb == "run");
    let verb = match Cli::try_parse() {
        Ok(cli) => cli.verb,
        Err(error)
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            error.exit()
        }
        Err(error) => {
            return complain(&cli::one_line(&error), if is_run { RUN_FAILED } else { MISTYPED });
        }
    };
    let done = |()| ExitCode::SUCCESS;
    let result = match verb {
        Verb::Run { output, recording, command } => run(output, &recording, &command),
        Verb::Report { trace, reading, format, output } => {
            report(&trace, &reading, format, output).map(done)
        }
        Verb::Lib { output, simulated_driver } => lib(output, simulated_driver).map(done),
        Verb::Demo { list: true, .. } => list_apps().map(done),
        Verb::Demo { app, cured, format, output, .. } => {
            demo(&app, cured, format, output).map(done)
        }
        Verb::Smoke { require_gpu, junit } => smoke(require_gpu, junit),
        Verb::Explain { id } => explain(id.as_deref()).map(done),
    };
    result.unwrap_or_else(|error| {
        match (error.downcast_ref::<NotStarted>(), error.downcast_ref::<io::Error>()) {
            (Some(not_started), _) => complain(&not_started.to_string(), not_started.exit_code()),
            (_, Some(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
            _ => complain(&format!("{error:#}"), if is_run { RUN_FAILED } else { 1 }),
        }
    })
}

fn complain(message: &str, status: u8) -> ExitCode {
    let _ = writeln!(io::stderr(), "cuwhy: {}", plain(message));
    ExitCode::from(status)
}

fn show(
    report: &Report,
    format: Format,
    trace: Option<&Path>,
    mut to: impl Write + AsFd,
) -> io::Result<()> {
    view::write(report, format, &Page { trace, ..Page::of(&to) }, &mut to)
}

fn run(output: Option<PathBuf>, recording: &Recording, words: &[OsString]) -> Result<ExitCode> {
    let folder = match output {
        Some(path) => Folder::at(&path, recording.share)?,
        None => Folder::named_after(&words[0], recording.share)?,
    };
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    let recorded = launch::record(command, words, &folder, recording, launch::release_streams)?;
    // Whatever becomes of the report, the status is the program's.
    match recorded.report {
        Ok(report) => drop(show(&report, Format::Text, Some(folder.path()), io::stderr())),
        Err(error) => drop(complain(&format!("{error:#}"), RUN_FAILED)),
    }
    Ok(launch::end_as(recorded.exit))
}

fn report(path: &Path, reading: &Reading, format: Format, output: Option<PathBuf>) -> Result<()> {
    let report = Report::read(path, reading)?;
    let Some(output) = output else { return Ok(show(&report, format, Some(path), io::stdout())?) };
    show(&report, format, Some(path), create(&output)?)
        .with_context(|| format!("cannot write {}", output.display()))
}

fn lib(output: Option<PathBuf>, simulated_driver: bool) -> Result<()> {
    let path = match output {
        Some(folder) if folder.is_dir() => bundle::write_shim(&folder.join(bundle::SHIM_NAME))?,
        Some(path) => bundle::write_shim(&path)?,
        None if simulated_driver => bundle::simulated_driver()?,
        None => bundle::shim()?,
    };
    Ok(io::stdout().write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?)
}

fn list_apps() -> Result<()> {
    let note = |app: &App| if app.stage == Stage::Simulated { " (always simulated)" } else { "" };
    APPS.iter().try_for_each(|app| {
        Ok(writeln!(io::stdout(), "{:18}{}{}", app.name, app.fault, note(app))?)
    })
}

fn demo(name: &str, cured: bool, format: Format, output: Option<PathBuf>) -> Result<()> {
    let app = APPS.iter().find(|app| app.name == name).context("there is no such app")?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let folder = Folder::at(output.as_deref().unwrap_or(scratch.path()), false)?;
    let report = launch::demo::record(app, cured, &folder, launch::demo::has_gpu())?;
    Ok(show(&report, format, output.as_deref(), io::stdout())?)
}

fn smoke(require_gpu: bool, junit: Option<PathBuf>) -> Result<ExitCode> {
    let has_gpu = launch::demo::has_gpu();
    ensure!(has_gpu || !require_gpu, "--require-gpu was given, and there is no GPU");
    let junit = junit.map(|path| create(&path)).transpose()?;
    let suite = cuwhy::smoke::run(has_gpu, &mut io::stdout())?;
    junit.map(|file| suite.write_junit(file)).transpose()?;
    Ok(ExitCode::from(u8::from(suite.failures() > 0)))
}

fn explain(id: Option<&str>) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", view::explain::render(id, &Page::of(&io::stdout())))?)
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
