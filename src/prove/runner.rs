//! Runs the program once, in one of the ways that `prove` compares.

use super::cures::Cure;
use super::relay::Relay;
use crate::files::copy_of;
use crate::launch::{self, Folder, Recording, terminal};
use crate::report::Report;
use crate::trace::run_record::Exit;
use crate::units::Nanos;
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::process::{Command, Stdio};
use tempfile::TempDir;

#[derive(Clone, Copy)]
pub enum Way<'a> {
    Bare,
    Recorded,
    Cured(&'a Cure),
}

/// A digest of stdout and of stderr, or of both together if they go to one place.
pub type Output = Vec<Option<u64>>;

pub struct Run {
    pub time: Nanos,
    /// If it went through a relay.
    pub output: Output,
    pub report: Option<Report>,
}

pub struct Runner<'a> {
    words: &'a [OsString],
    timeout: Option<Nanos>,
    /// A file on stdin, and where each run starts to read it.
    input: Option<(File, u64)>,
    streams: [File; 2],
    scratch: TempDir,
}

impl<'a> Runner<'a> {
    /// With `keeps_stdout`, the program's stdout goes where its stderr does.
    pub fn new(words: &'a [OsString], timeout: Option<Nanos>, keeps_stdout: bool) -> Result<Self> {
        let mut stdin = copy_of(&io::stdin())?;
        let start = stdin
            .metadata()
            .is_ok_and(|it| it.is_file())
            .then(|| stdin.stream_position())
            .transpose()?;
        let stdout = if keeps_stdout { copy_of(&io::stderr()) } else { copy_of(&io::stdout()) };
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        Ok(Self {
            words,
            timeout,
            input: start.map(|start| (stdin, start)),
            streams: [stdout?, copy_of(&io::stderr())?],
            scratch,
        })
    }

    fn connect(&mut self, command: &mut Command, is_relayed: bool) -> Result<Vec<Relay>> {
        match &mut self.input {
            Some((file, start)) => {
                command.stdin(file.seek(SeekFrom::Start(*start)).and_then(|_| file.try_clone())?)
            }
            None => command.stdin(Stdio::null()),
        };
        let [out, err] = &self.streams;
        if !is_relayed {
            command.stdout(out.try_clone()?).stderr(err.try_clone()?);
            return Ok(Vec::new());
        }
        let (first, end) = Relay::start(out.try_clone()?)?;
        // One relay keeps the order between the two.
        let second =
            (!terminal::is_same(out, err)?).then(|| Relay::start(err.try_clone()?)).transpose()?;
        let (second, other_end) = second.unzip();
        command.stderr(other_end.map_or_else(|| end.try_clone(), Ok)?).stdout(end);
        Ok([first].into_iter().chain(second).collect())
    }

    pub fn run(&mut self, way: Way, wants_output: bool) -> Result<Run> {
        let mut command = launch::command(self.words);
        let relays = self
            .connect(&mut command, wants_output || matches!(way, Way::Cured(Cure::RelayConsole)))?;
        if let Way::Cured(cure) = way {
            cure.apply(&mut command, self.scratch.path());
        }
        let (exit, time, report) = match way {
            Way::Bare => {
                launch::run_bare(command, self.timeout).map(|(exit, time)| (exit, time, None))?
            }
            _ => {
                let trace = tempfile::tempdir_in(self.scratch.path())?;
                let options = Recording { timeout: self.timeout, ..Recording::default() };
                let folder = Folder::at(trace.path(), false, None)?;
                let recorded = launch::record(command, self.words, &folder, &options, || ())?;
                (recorded.exit, recorded.time, Some(Report::of_run(recorded, &folder, &[])))
            }
        };
        let output = relays.into_iter().map(Relay::finish).collect::<Result<_>>()?;
        let how = match way {
            Way::Cured(cure) => format!("with {}, the program", cure.describe()),
            _ => "the program".into(),
        };
        match (exit, self.timeout.filter(|timeout| time >= *timeout)) {
            (Exit::Code(0), _) => Ok(Run { time, output, report: report.transpose()? }),
            (_, Some(timeout)) => bail!("{how} did not end within the --timeout of {timeout}"),
            (Exit::Code(code), _) if !exit.is_crash() => {
                bail!("{how} exited with status {code}, so its time proves nothing")
            }
            (signal, _) => bail!("{how} was killed by {signal}"),
        }
    }
}
