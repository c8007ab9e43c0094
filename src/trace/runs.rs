//! The records of every `cuwhy run` that wrote to a folder: one, or one for each rank of a job.

use super::machine::Machine;
use super::run_record::{Exit, Names, RunRecord};
use crate::units::Nanos;
use cuwhy_format::definition::Process;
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

    /// The run that a process descends from. Pids repeat from host to host, and over time.
    pub fn of(&self, pid: u64, info: &Process, alive: Nanos) -> Option<&RunRecord> {
        let seen = self.by_pid.get(&pid).into_iter().flatten().map(|index| &self.all[*index]);
        let is_same_rank = |run: &RunRecord| run.member.as_ref().map(|it| it.rank) == info.rank;
        seen.filter(|run| run.host == info.host && run.start_unix_ns <= alive)
            .max_by_key(|run| (is_same_rank(run), run.start_unix_ns))
            .or(self.all.first().filter(|run| run.member.is_none()))
    }

    pub fn spans(&self) -> impl Iterator<Item = Range<Nanos>> {
        let seen = |run: &RunRecord| if run.is_going() { Nanos::now() } else { run.saved_unix_ns };
        let end = move |run: &RunRecord| run.end().unwrap_or(seen(run)).max(run.start_unix_ns);
        self.all.iter().map(move |run| run.start_unix_ns..end(run))
    }

    fn last_attempt(&self) -> impl Iterator<Item = &RunRecord> {
        let attempt = |run: &RunRecord| run.member.as_ref().map(|it| it.attempt);
        let last = self.all.iter().map(attempt).max();
        self.all.iter().filter(move |run| Some(attempt(run)) == last)
    }

    /// The first, which the others usually follow from.
    pub fn failure(&self) -> Option<&RunRecord> {
        self.last_attempt().filter(|run| run.has_failed()).min_by_key(|run| run.end())
    }

    /// Success takes them all.
    pub fn exit(&self) -> Option<Exit> {
        let success = || self.last_attempt().map(|run| run.exit).reduce(Option::and)?;
        self.failure().map_or_else(success, |run| run.exit)
    }
}
