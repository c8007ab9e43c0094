//! Runs a program under the shim.

pub mod bundle;
pub mod demo;
mod folder;
mod job;
#[cfg(unix)]
mod linux;
mod monitor;
mod pace;
mod watch;
#[cfg(windows)]
mod windows;

use crate::trace;
use crate::trace::model::Trace;
use crate::trace::run_record::{Exit, Names, RunRecord};
use crate::units::Nanos;
use anyhow::Result;
use cuwhy_format::settings::GpuTiming;
use cuwhy_format::{privacy, settings};
pub use folder::Folder;
pub use job::{Duty, Rank};
#[cfg(unix)]
use linux as os;
pub use monitor::Monitor;
pub use os::child::{end_as, release_streams, without_signals};
pub use os::terminal;
use os::{child, inspect};
use pace::Pace;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, io};
use watch::Watch;
#[cfg(windows)]
use windows as os;

/// NVTX's own variable, which names the library that hears of its ranges.
const NVTX_INJECTION: &str = "NVTX_INJECTION64_PATH";

/// The options of a recording. Each that the shim takes has a `CUWHY_*` variable, for use without a launcher.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Recording {
    /// How to time work on the GPU: sampled, exact (through CUPTI) or off [default: sampled]
    #[arg(long, value_name = "MODE", env = settings::GPU, value_parser = GpuTiming::parse)]
    pub gpu: Option<GpuTiming>,
    /// Listen to NVTX ranges, which name phases and frames. The program can tell, and may slow down
    #[arg(long)]
    pub nvtx: bool,
    /// The most that each process's trace may take, such as 64M [default: 128M].
    #[arg(long, value_name = "SIZE", env = settings::MAX_SIZE, value_parser = settings::parse_max_size)]
    pub max_size: Option<u64>,
    /// Give the trace the permissions of an ordinary file, not just its owner's.
    #[arg(long, env = settings::SHARE, value_parser = clap::builder::FalseyValueParser::new())]
    pub share: bool,
    /// A folder of unstripped or debug files, for sites in stripped programs
    #[arg(long, value_name = "DIR", value_parser = crate::files::readable_folder)]
    pub symbols: Vec<PathBuf>,
    /// Stands in for the system's NVML.
    #[arg(skip)]
    pub nvml: Option<PathBuf>,
    /// The program and its descendants are killed after this long.
    #[arg(skip)]
    pub timeout: Option<Nanos>,
}

/// The program could not be started, which a shell reports with a status of its own.
#[derive(Debug)]
pub struct NotStarted(OsString, io::Error);

impl NotStarted {
    pub fn exit_code(&self) -> u8 {
        if self.1.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

impl fmt::Display for NotStarted {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self.1.kind() {
            io::ErrorKind::NotFound if which::which(&self.0).is_ok() => {
                write!(to, "cannot run {}: its interpreter was not found", self.0.display())
            }
            io::ErrorKind::NotFound => {
                let (name, path) = (self.0.to_string_lossy(), Path::new(&self.0));
                let hint = match () {
                    () if path.is_dir() => "; give a command here, not a folder".into(),
                    () if path.is_file() => format!("; for the one here, write ./{name}"),
                    () if name.contains(' ') => {
                        "; a shell's line needs sh -c in front of it".into()
                    }
                    () if name.contains('=') => "; set variables before cuwhy".into(),
                    () => String::new(),
                };
                write!(to, "{name}: command not found{hint}")
            }
            _ => write!(to, "cannot run {}: {}", self.0.display(), self.1),
        }
    }
}

impl std::error::Error for NotStarted {}

pub struct Recorded {
    pub exit: Exit,
    pub time: Nanos,
    run: RunRecord,
}

/// Returns the shim's path.
fn instrument(command: &mut Command, folder: &Folder, options: &Recording) -> Result<PathBuf> {
    let shim = bundle::shim()?;
    command.env(settings::DIR, std::path::absolute(folder.path())?);
    if command.get_envs().all(|(name, _)| name != settings::CURE) {
        command.env_remove(settings::CURE);
    }
    // A profiler that listens to NVTX already keeps it.
    let listens = options.nvtx && env::var_os(NVTX_INJECTION).is_none();
    command.envs(listens.then_some((NVTX_INJECTION, &shim)));
    command.envs(options.gpu.map(|gpu| (settings::GPU, GpuTiming::NAMES[gpu as usize])));
    command.envs(options.max_size.map(|size| (settings::MAX_SIZE, size.to_string())));
    command.envs(options.share.then_some((settings::SHARE, "1")));
    Ok(shim)
}

/// The program and its arguments.
pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(os::program(&words[0]));
    command.args(&words[1..]);
    command
}

/// Runs the command without the shim. Returns how it ended, and how long it ran.
pub fn run_bare(command: Command, timeout: Option<Nanos>) -> Result<(Exit, Nanos)> {
    child::spawn(command, None)?.wait(timeout, |_| ())
}

/// Runs the command to its end. `shown` is the command line for the report.
pub fn record(
    mut command: Command,
    shown: &[OsString],
    folder: &Folder,
    options: &Recording,
    once_started: impl FnOnce(),
) -> Result<Recorded> {
    let program =
        which::which(command.get_program()).map(|path| inspect::program(&path)).unwrap_or_default();
    let mut run = RunRecord {
        command: privacy::mask_command(
            shown.iter().map(|argument| argument.to_string_lossy().into()),
        ),
        host: gethostname::gethostname().to_string_lossy().into(),
        member: folder.member(),
        start_unix_ns: Nanos::now(),
        saved_unix_ns: Nanos::now(),
        ..RunRecord::default()
    };
    let mut watch = Watch::default();
    let name = PathBuf::from(command.get_program());
    watch.note(&name, program.obstacle);
    let mut child = instrument(&mut command, folder, options)
        .and_then(|shim| {
            program.prepare(&mut command, &shim)?;
            folder.claim(&run)?;
            child::spawn(command, Some(&shim)).inspect_err(|_| folder.release())
        })
        .inspect_err(|_| folder.remove_if_new())?;
    once_started();
    run.pid = Some(child.pid().into());
    let monitor = Monitor::start(Some(child.pid()), options.nvml.clone());
    let (exit, time) = child.wait(options.timeout, |pid| {
        watch.look(pid, folder.path());
        if Nanos::now().0.abs_diff(run.saved_unix_ns.0) >= RunRecord::SAVE_PERIOD.0 {
            run.saved_unix_ns = Nanos::now();
            run.machine = Some(monitor.so_far());
            watch.add_to(&mut run);
            let _ = folder.update(&run);
        }
    })?;
    watch.note(&name, child.obstacle());
    run.machine = Some(monitor.so_far());
    watch.add_to(&mut run);
    run.wall_ns = Some(time.max(Nanos::now() - run.start_unix_ns));
    run.exit = Some(exit);
    run.unobserved = watch.finish(folder.path());
    folder.gather(|pid| pid == child.pid() || run.last_seen_unix_ns.contains_key(&pid.into()));
    // On a full disk the earlier record stays, and the report is still worth showing.
    let _ = folder.update(&run);
    Ok(Recorded { exit, time, run })
}

impl Recorded {
    pub fn trace(&self, folder: &Folder) -> Result<Trace> {
        folder.gather(|_| true);
        let record = folder.record();
        trace::Request { fresh: Some((&record, &self.run)), ..Default::default() }
            .read(folder.path())
    }

    /// Whether it left no trace, and a program behind that may yet make one.
    pub fn has_only_started_others(&self, folder: &Folder) -> bool {
        trace::process_files(folder.path()).is_ok_and(|files| files.is_empty())
            && self.run.member.is_none()
            && std::path::absolute(folder.path())
                .is_ok_and(|path| os::tree::is_anyone_recording(&path))
    }

    /// So that the trace reads the same on another machine.
    pub fn store(self, names: Names, folder: &Folder) {
        let _ = folder.update(&RunRecord { names, ..self.run });
    }
}
