mod cli;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::error::ErrorKind;
use cli::{Cli, Verb};
use cuwhy::launch::{self, Folder, NotStarted, Recording, bundle};
use cuwhy::report::Report;
use cuwhy::sites::Symbols;
use cuwhy::trace::{self, run_record::Exit};
use cuwhy::view::{self, Format, Page, plain};
use cuwhy_test_catalog::APPS;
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
        Verb::Report { trace, format, output } => report(&trace, format, output).map(done),
        Verb::Lib { output, simulated_driver } => lib(output, simulated_driver).map(done),
        Verb::Demo { list: true, .. } => list_apps().map(done),
        Verb::Demo { app, cured, format, output, .. } => {
            demo(&app, cured, format, output).map(done)
        }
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
    let columns = terminal_size::terminal_size_of(&to).map(|(width, _)| width.0.into());
    view::write(report, format, &Page { columns, trace }, &mut to)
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

fn report(path: &Path, format: Format, output: Option<PathBuf>) -> Result<()> {
    let trace = trace::read(path)?;
    let names = trace.run.as_ref().map(|run| run.names.clone()).unwrap_or_default();
    let report = Report::new(&trace, &mut Symbols::new(names));
    let Some(output) = output else { return Ok(show(&report, format, Some(path), io::stdout())?) };
    ensure!(
        !trace::is_trace_file(&output),
        "{} is part of a trace: choose another file",
        output.display()
    );
    (File::create(&output).and_then(|file| show(&report, format, Some(path), file)))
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
    APPS.iter().try_for_each(|app| Ok(writeln!(io::stdout(), "{:18}{}", app.name, app.fault)?))
}

fn demo(name: &str, cured: bool, format: Format, output: Option<PathBuf>) -> Result<()> {
    let app = APPS.iter().find(|app| app.name == name).context("there is no such app")?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let folder = Folder::at(output.as_deref().unwrap_or(scratch.path()), false)?;
    let recorded = launch::demo::record(app, cured, &folder)?;
    ensure!(recorded.exit == Exit::Code(0), "the test app {name} did not run to its end");
    Ok(show(&recorded.report?, format, output.as_deref(), io::stdout())?)
}
