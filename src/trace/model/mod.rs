//! What a trace says, in nanoseconds and with every reference resolved. Moments are Unix times.

mod process;
mod thread;
mod work;

use super::machine::{self, Machine};
use super::run_record::RunRecord;
use super::runs::Runs;
use crate::units::Nanos;
use cuwhy_format::definition::Device;
pub use process::*;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
pub use thread::*;
pub use work::*;

#[derive(Default)]
pub struct Trace {
    pub processes: Vec<Process>,
    /// What `cuwhy run` saw from outside; nothing after a bare preload.
    pub runs: Runs,
    pub unreadable: Vec<Unreadable>,
    pub is_redacted: bool,
}

impl Trace {
    /// The spans of the commands and of the processes.
    pub fn lives(&self) -> impl Iterator<Item = Range<Nanos>> {
        self.processes.iter().map(|process| process.born..process.end).chain(self.runs.spans())
    }

    /// From the start of the first of those to the end of the last.
    pub fn life(&self) -> Option<Range<Nanos>> {
        self.lives().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    pub fn events(&self) -> u64 {
        self.processes.iter().map(|process| process.timeline.events.0).sum()
    }

    /// Those that were launched, or whose numbers lie among the others', and left no trace.
    pub fn ranks_without_cuda(&self) -> BTreeSet<u32> {
        let seen: BTreeSet<_> = self.processes.iter().filter_map(|it| it.info.rank).collect();
        let launched = self.runs.all.iter().filter_map(|run| Some(run.member.as_ref()?.rank));
        // With launchers of their own, the rest are on other hosts.
        let is_lone = self.runs.all.iter().any(|run| run.member.is_none());
        let among =
            (0..seen.last().copied().unwrap_or(0)).take(if is_lone { 2 * seen.len() } else { 0 });
        launched
            .chain(among)
            .filter(|rank| !seen.contains(rank) && self.unreadable.is_empty())
            .collect()
    }

    pub fn run_of(&self, process: &Process) -> Option<&RunRecord> {
        self.runs.of(process.pid, &process.info, process.active_span().end)
    }

    /// When the process ended, or now. Only the launcher knows when a killed process died.
    pub fn end_of(&self, process: &Process) -> Option<Nanos> {
        if process.state != State::Stopped {
            return Some(process.end);
        }
        let run = self.run_of(process)?;
        let seen_to_end = run.end().filter(|_| run.pid == Some(process.pid));
        Some(seen_to_end.or(run.last_seen_unix_ns.get(&process.pid).copied())?.max(process.end))
    }

    pub fn machine(&self) -> Option<&Machine> {
        self.runs.machine.as_ref()
    }

    /// The processes that gave it work.
    pub fn users_of(&self, device: &Device) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|it| it.devices.iter().any(|own| own.uuid == device.uuid))
    }

    /// The other processes on a device.
    pub fn neighbours(&self, device: &Device) -> Option<Vec<machine::Neighbour>> {
        let hosts: HashSet<_> = self.users_of(device).map(|it| &it.info.host).collect();
        let local: Vec<_> =
            self.processes.iter().filter(|it| hosts.contains(&it.info.host)).collect();
        Some(self.machine()?.neighbours(self.gpu(device)?, &local))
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
