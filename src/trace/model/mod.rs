//! What a trace says, in nanoseconds and with every reference resolved. Moments are Unix times.

mod process;
mod thread;
mod work;

use super::machine::{self, Machine};
use super::run_record::RunRecord;
use crate::units::Nanos;
use cuwhy_format::definition::Device;
pub use process::*;
use std::ops::Range;
pub use thread::*;
pub use work::*;

#[derive(Default)]
pub struct Trace {
    pub processes: Vec<Process>,
    /// What `cuwhy run` saw from outside; `None` after a bare preload.
    pub run: Option<RunRecord>,
    pub unreadable: Vec<Unreadable>,
}

impl Trace {
    /// From the start of the command or the first process to the end of the last.
    pub fn life(&self) -> Option<Range<Nanos>> {
        let run = self
            .run
            .as_ref()
            .map(|run| run.start_unix_ns..run.start_unix_ns + run.wall_ns.unwrap_or_default());
        let lives = self.processes.iter().map(|process| process.born..process.end).chain(run);
        lives.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// When the process ended, or now. Only the launcher knows when a killed process died.
    pub fn end_of(&self, process: &Process) -> Option<Nanos> {
        let run = self.run.as_ref().filter(|run| run.pid == Some(process.pid));
        let last_seen =
            self.run.as_ref().and_then(|run| run.last_seen_unix_ns.get(&process.pid).copied());
        let seen_to_end = run.and_then(|run| Some(run.start_unix_ns + run.wall_ns?));
        if process.state == State::Stopped {
            seen_to_end.or(last_seen).map(|end| end.max(process.end))
        } else {
            Some(process.end)
        }
    }

    pub fn machine(&self) -> Option<&Machine> {
        self.run.as_ref()?.machine.as_ref()
    }

    /// What NVML said of a device.
    pub fn gpu(&self, device: &Device) -> Option<&machine::Gpu> {
        let uuid = uuid(device)?;
        self.machine()?.gpus.iter().find(|gpu| gpu.uuid == uuid)
    }
}

/// As NVML and nvidia-smi write it.
pub fn uuid(device: &Device) -> Option<String> {
    let hex = format!("{:032x}", u128::from_be_bytes(device.uuid?));
    Some(format!(
        "GPU-{}-{}-{}-{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..]
    ))
}

pub struct Unreadable {
    pub name: String,
    pub why: String,
}
