//! Looks through the program's descendants for any that the shim is not recording, since those
//! cannot say so themselves, and for those that compute for it. One that lives for only a moment
//! can be missed.

use super::os::tree::{self, is_another_user, obstacle};
use crate::trace;
use crate::trace::run_record::{RunRecord, Unobserved};
use crate::units::Nanos;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

const MOST_UNOBSERVED: usize = 32;
const MOST_BUSY_SPANS: usize = 4096;
/// On a crowded machine a busy helper gets only part of a core.
const BUSY_CORE: f64 = 0.2;
/// For each file in the folder, since every rank of a job lists it.
const LISTING_PAUSE: Nanos = Nanos::millis(5);

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    /// It may have been caught between `exec` and the loading of its libraries.
    Suspect,
    Settled,
}

#[derive(Default)]
pub struct Watch {
    verdicts: HashMap<(u32, PathBuf), Verdict>,
    other_users: BTreeMap<u32, PathBuf>,
    unobserved: Vec<Unobserved>,
    /// The time of the last look, and the CPU time by then of the descendants that have no trace.
    helpers: (Nanos, Nanos),
    busy_helpers: Vec<Range<Nanos>>,
    last_seen: BTreeMap<u64, Nanos>,
    traced: HashSet<u32>,
    next_listing: Nanos,
}

impl Watch {
    /// What could not be observed, given the processes that left a trace after all.
    pub fn finish(mut self, folder: &Path) -> Vec<Unobserved> {
        self.list(folder);
        let mut others = std::mem::take(&mut self.other_users);
        others.retain(|pid, _| !self.traced.contains(pid));
        for program in others.into_values() {
            self.note(
                &program,
                Some("it ran as another user, who needs the right to write to the trace folder"),
            );
        }
        self.unobserved
    }

    pub fn note(&mut self, program: &Path, obstacle: Option<&str>) {
        let program = program.file_name().unwrap_or_default().to_string_lossy().into();
        let entry = obstacle.map(|why| Unobserved { program, why: why.into() });
        let is_new = |entry: &Unobserved| {
            self.unobserved.len() < MOST_UNOBSERVED && !self.unobserved.contains(entry)
        };
        let entry = entry.filter(is_new);
        self.unobserved.extend(entry);
    }

    pub fn add_to(&self, run: &mut RunRecord) {
        run.busy_helpers_unix_ns = self.busy_helpers.clone();
        run.last_seen_unix_ns = self.last_seen.clone();
    }

    fn list(&mut self, folder: &Path) {
        let files = trace::process_files(folder).unwrap_or_default();
        self.next_listing = Nanos::now() + LISTING_PAUSE.times(files.len() as f64);
        self.traced = files.iter().filter_map(|file| trace::pid_of(file)).collect();
    }

    fn note_helpers(&mut self, folder: &Path) {
        let has_untraced = self.verdicts.keys().any(|(pid, _)| !self.traced.contains(pid));
        if has_untraced && Nanos::now() >= self.next_listing {
            self.list(folder);
        }
        let traced = &self.traced;
        let cpu = |pid: &u32| {
            tree::cpu(*pid)
                .map(|(own, reaped)| reaped + if traced.contains(pid) { Nanos::ZERO } else { own })
        };
        let (now, total) =
            (Nanos::now(), self.verdicts.keys().filter_map(|(pid, _)| cpu(pid)).sum());
        let (since, earlier) = std::mem::replace(&mut self.helpers, (now, total));
        let used = total - earlier;
        let alive = self.verdicts.keys().filter(|(pid, _)| traced.contains(pid));
        self.last_seen.extend(alive.map(|(pid, _)| (u64::from(*pid), now)));
        let is_full = self.busy_helpers.len() == MOST_BUSY_SPANS;
        match self.busy_helpers.last_mut() {
            _ if used.share_of(now - since) < BUSY_CORE => {}
            Some(last) if last.end == since => last.end = now,
            _ => self.busy_helpers.extend((!is_full).then_some(since..now)),
        }
    }

    pub fn look(&mut self, root: u32, folder: &Path) {
        let earlier = std::mem::take(&mut self.verdicts);
        for pid in tree::family(root) {
            let Some(program) = tree::program(pid) else { continue };
            if self.other_users.len() < MOST_UNOBSERVED && is_another_user(pid) {
                self.other_users.insert(pid, program.clone());
            }
            let key = (pid, program);
            let verdict = match earlier.get(&key) {
                Some(Verdict::Settled) => Verdict::Settled,
                Some(Verdict::Suspect) => {
                    self.note(&key.1, obstacle(pid));
                    Verdict::Settled
                }
                None => obstacle(pid).map_or(Verdict::Settled, |_| Verdict::Suspect),
            };
            self.verdicts.insert(key, verdict);
        }
        self.note_helpers(folder);
    }
}
