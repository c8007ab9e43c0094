//! What `cuwhy run` saw from outside the program, kept beside the processes' files.

use super::machine::Machine;
use crate::units::Nanos;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

/// Linux's, from 1, on x86-64 and Arm alike. A trace may be read on Windows.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD \
    CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
/// How Windows ends a program on Ctrl-C.
const INTERRUPTED: u32 = 0xc000_013a;

impl Exit {
    fn signal_name(self) -> Option<&'static str> {
        let Self::Signal(number) = self else { return None };
        SIGNALS.split(' ').nth(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    /// The code of the exception that ended a Windows program.
    fn exception(self) -> Option<u32> {
        let Self::Code(code) = self else { return None };
        Some(code as u32).filter(|code| code >> 28 == 0xc)
    }

    /// Whether it gave up or crashed. One that was told to stop has not.
    pub fn is_failure(self) -> bool {
        let was_stopped =
            matches!(self, Self::Code(130 | 143)) || self.exception() == Some(INTERRUPTED);
        self.is_crash() || matches!(self, Self::Code(code) if code != 0) && !was_stopped
    }

    pub fn is_crash(self) -> bool {
        matches!(self.signal_name(), Some("SEGV" | "ABRT" | "BUS" | "ILL" | "FPE"))
            || self.exception().is_some_and(|code| code != INTERRUPTED)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match (*self, self.signal_name(), self.exception()) {
            (_, Some(name), _) => write!(to, "SIG{name}"),
            (_, _, Some(code)) => write!(to, "exception {code:#X}"),
            (Self::Code(code), ..) => write!(to, "exit {code}"),
            (Self::Signal(number), ..) => write!(to, "signal {number}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unobserved {
    pub program: String,
    pub why: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    /// Mangled.
    pub symbol: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// By module and offset; several where calls were inlined, innermost first.
pub type Names = BTreeMap<String, Vec<Location>>;

/// A run's place in a job of many ranks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    pub rank: u32,
    pub size: Option<u32>,
    /// The launcher's name for the job, if it gives one.
    pub job: Option<String>,
    /// How often Slurm has requeued the job, and how often torchrun has restarted it since.
    pub attempt: [u32; 2],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunRecord {
    pub host: String,
    pub member: Option<Member>,
    /// With its secrets masked.
    pub command: Vec<String>,
    pub pid: Option<u64>,
    pub start_unix_ns: Nanos,
    /// `None` while the program runs, as is `exit`.
    pub wall_ns: Option<Nanos>,
    pub exit: Option<Exit>,
    /// When the launcher last wrote this, which shows that it lives.
    pub saved_unix_ns: Nanos,
    pub unobserved: Vec<Unobserved>,
    pub machine: Option<Machine>,
    /// When descendants that do not call CUDA, such as data loaders, kept a core busy.
    pub busy_helpers_unix_ns: Vec<Range<Nanos>>,
    /// When each process with a trace was last seen alive.
    pub last_seen_unix_ns: BTreeMap<u64, Nanos>,
    /// The source locations of the report's sites, so that it reads the same elsewhere.
    pub names: Names,
}

impl RunRecord {
    pub const FILE: &str = "run.json";

    /// How often it is written while the program runs, for a report made meanwhile.
    pub const SAVE_PERIOD: Nanos = Nanos::millis(2000);
    /// Where the ranks of a job keep theirs.
    pub const FOLDER: &str = "ranks";

    pub fn files(folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(folder.join(Self::FOLDER)).into_iter().flatten().flatten();
        let lone = Some(folder.join(Self::FILE)).filter(|file| file.symlink_metadata().is_ok());
        let mut files: Vec<_> = entries.map(|entry| entry.path()).chain(lone).collect();
        files.retain(|file| file.extension().is_some_and(|it| it == "json"));
        files.sort();
        files
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        crate::files::open_regular(path)?.take(LARGEST_FILE).read_to_end(&mut bytes)?;
        serde_json::from_slice(&bytes).context("it is damaged")
    }

    pub fn is_going(&self) -> bool {
        self.exit.is_none() && Nanos::now() - self.saved_unix_ns < Self::SAVE_PERIOD.times(3.0)
    }

    pub fn has_failed(&self) -> bool {
        self.exit.is_some_and(|exit| exit != Exit::Code(0))
    }

    pub fn end(&self) -> Option<Nanos> {
        Some(self.start_unix_ns + self.wall_ns?)
    }
}
