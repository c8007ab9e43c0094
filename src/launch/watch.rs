//! Looks through the program's descendants for any that the shim is not recording, since those
//! cannot say so themselves, and for those that compute for it. One that lives for only a moment
//! can be missed.

use super::{bundle, inspect};
use crate::trace::run_record::{RunRecord, Unobserved};
use crate::units::Nanos;
use cuwhy_format::settings;
use nix::unistd::geteuid;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

const MOST_UNOBSERVED: usize = 32;
const MOST_BUSY_SPANS: usize = 4096;
/// On a crowded machine a busy helper gets only part of a core.
const BUSY_CORE: f64 = 0.2;
/// `/proc` counts CPU time in these, whatever the kernel's own tick.
const USER_TICK: Nanos = Nanos::millis(10);

pub struct Stat {
    pub name: String,
    pub parent: u32,
    cpu: Nanos,
    /// Of the children that it has waited for.
    reaped_cpu: Nanos,
}

impl Stat {
    pub fn of(pid: u32) -> Option<Self> {
        let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&text);
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let field = |index| rest.split(' ').nth(index)?.parse::<u64>().ok();
        Some(Self {
            name: name.into(),
            parent: field(1)? as u32,
            cpu: USER_TICK.times((field(11)? + field(12)?) as f64),
            reaped_cpu: USER_TICK.times((field(13)? + field(14)?) as f64),
        })
    }
}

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
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists
        .flat_map(|list| {
            list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect::<Vec<_>>()
        })
        .collect()
}

fn obstacle(pid: u32) -> Option<&'static str> {
    let read = |file| {
        Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).ok()?).into_owned())
    };
    inspect::program(Path::new(&format!("/proc/{pid}/exe"))).obstacle.or_else(|| {
        let maps = read("maps").filter(|maps| !maps.is_empty())?;
        if !maps.contains(bundle::SHIM_NAME) {
            return Some("LD_PRELOAD was removed from its environment");
        }
        // A program that sets its title overwrites both variables here.
        let variables = read("environ")?;
        (variables.contains(bundle::SHIM_NAME)
            && !variables.contains(&format!("{}=", settings::DIR)))
        .then_some("CUWHY_DIR was removed from its environment")
    })
}

/// Whether the process has become a user who cannot add a file to our folders.
fn is_another_user(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let user = status
        .lines()
        .find_map(|line| line.strip_prefix("Uid:")?.split_whitespace().nth(1)?.parse().ok());
    user.is_some_and(|user: u32| user != 0 && user != geteuid().as_raw())
}

impl Watch {
    /// What could not be observed, given the processes that left a trace after all.
    pub fn finish(mut self, traced: impl Fn(u32) -> bool) -> Vec<Unobserved> {
        for (_, program) in
            std::mem::take(&mut self.other_users).into_iter().filter(|(pid, _)| !traced(*pid))
        {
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

    fn note_helpers(&mut self, folder: &Path) {
        let files = crate::trace::process_files(folder).unwrap_or_default();
        let pid_of = |file: &PathBuf| file.file_name()?.to_str()?.split_once('-')?.0.parse().ok();
        let traced: HashSet<u32> = files.iter().filter_map(pid_of).collect();
        let cpu = |pid: &u32| {
            Stat::of(*pid)
                .map(|it| it.reaped_cpu + if traced.contains(pid) { Nanos::ZERO } else { it.cpu })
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
        let mut pending = vec![root];
        while let Some(pid) = pending.pop() {
            pending.extend(children(pid));
            let Ok(program) = fs::read_link(format!("/proc/{pid}/exe")) else { continue };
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
