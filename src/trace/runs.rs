//! The records of every `cuwhy run` that wrote to a folder: one, or one for each rank of a job.

use super::machine::Machine;
use super::run_record::{Exit, Names, RunRecord};
use crate::units::Nanos;
use std::collections::HashMap;
use std::ops::Range;

#[derive(Default)]
pub struct Runs {
    /// Their machines and names are pooled below.
    pub all: Vec<RunRecord>,
    pub machine: Option<Machine>,
    pub names: Names,
    by_pid: HashMap<u64, Vec<usize>>,
}

impl Runs {
    pub fn add(&mut self, mut run: RunRecord) {
        self.names.append(&mut run.names);
        match (&mut self.machine, run.machine.take()) {
            (Some(machine), Some(other)) => machine.merge(other),
            (machine, other) => *machine = machine.take().or(other),
        }
        for pid in run.pid.iter().chain(run.last_seen_unix_ns.keys()) {
            self.by_pid.entry(*pid).or_default().push(self.all.len());
        }
        self.all.push(run);
    }

    /// The run that a process descends from. Pids repeat from host to host.
    pub fn of(&self, pid: u64, host: &str) -> Option<&RunRecord> {
        let mut seen = self.by_pid.get(&pid).into_iter().flatten().map(|index| &self.all[*index]);
        seen.find(|run| run.host == host).or(self.all.first().filter(|run| run.member.is_none()))
    }

    /// One that is still going has no length yet.
    pub fn spans(&self) -> impl Iterator<Item = Range<Nanos>> {
        self.all.iter().map(|run| run.start_unix_ns..run.end().unwrap_or(run.start_unix_ns))
    }

    /// The first failure, which the others usually follow from. Success takes them all.
    pub fn ending(&self) -> Option<&RunRecord> {
        let failed = self.all.iter().filter(|run| run.exit.is_some_and(|it| it != Exit::Code(0)));
        let has_ended = self.all.iter().all(|run| run.exit.is_some());
        failed.min_by_key(|run| run.end()).or(self.all.first().filter(|_| has_ended))
    }
}
