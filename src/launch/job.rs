//! `run` as one rank of a job. The ranks share a folder, and the last to end gives the one report.
//! They meet through empty files, since a folder is all that they are known to share.

use crate::files::create_new;
use crate::trace::run_record::{Exit, Member, RunRecord};
use cuwhy_format::privacy::RANK_VARIABLES;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

/// How long after this rank the others may start.
const STARTING: Duration = Duration::from_secs(5);
/// A launcher kills the job when a rank fails, so a failed rank stays this long for the report.
const LINGERING: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(50);
/// In the order of [`RANK_VARIABLES`]. Slurm sets its other counts for a batch script too.
const SIZE_VARIABLES: [&str; RANK_VARIABLES.len()] =
    ["WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

pub struct Rank {
    pub member: Member,
    name: String,
    began: Instant,
}

/// What a rank does once its program has ended.
pub enum Duty {
    /// Report, and drop this when that is done.
    Report(Turn),
    Leave,
    /// It failed, and the others may be killed before one of them can report.
    PointToReport,
}

#[derive(Default)]
pub struct Turn {
    /// The file that tells the other ranks of the report.
    shown: Option<PathBuf>,
    share: bool,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.shown.as_ref().map(|shown| create_new(shown, self.share));
    }
}

fn listing(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder.join(RunRecord::FOLDER)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn number(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.parse().ok()
}

fn job_name() -> Option<String> {
    let step = || Some(format!("{}.{}", number("SLURM_JOB_ID")?, env::var("SLURM_STEP_ID").ok()?));
    let torchrun = env::var("TORCHELASTIC_RUN_ID").ok().filter(|id| id != "none");
    torchrun.or(env::var("PMIX_NAMESPACE").ok()).or_else(step)
}

impl Rank {
    /// `None` outside a job, and in a job of one.
    pub fn from_environment() -> Option<Self> {
        let is_batch_script = number("SLURM_JOB_ID").is_some() && number("SLURM_STEP_ID").is_none();
        let places = RANK_VARIABLES.iter().zip(SIZE_VARIABLES);
        let places = places.filter(|(it, _)| !(is_batch_script && it.starts_with("SLURM")));
        let places: Vec<_> =
            places.filter_map(|(it, size)| Some((number(it)?, number(size)))).collect();
        let (rank, size) = *places.iter().find(|(_, size)| *size != Some(1))?;
        // One launcher may start another, and then only all their numbers tell the ranks apart.
        let numbers: Vec<_> = places.iter().map(|(rank, _)| rank.to_string()).collect();
        let restarts = ["SLURM_RESTART_COUNT", "TORCHELASTIC_RESTART_COUNT"];
        let member = Member {
            rank,
            size,
            job: job_name(),
            attempt: restarts.map(|it| number(it).unwrap_or(0)),
        };
        Some(Self { member, name: numbers.join("-"), began: Instant::now() })
    }

    /// Starts the names of the files of this attempt at the job.
    fn prefix(&self) -> String {
        match self.member.attempt {
            [0, 0] => "rank-".into(),
            [requeued, restarted] => format!("restart-{requeued}-{restarted}-rank-"),
        }
    }

    fn file(&self, folder: &Path, name: &str) -> PathBuf {
        folder.join(RunRecord::FOLDER).join(self.prefix() + name)
    }

    pub fn record_in(&self, folder: &Path) -> PathBuf {
        self.file(folder, &format!("{}.json", self.name))
    }

    /// Whether the records in the folder are of this job's other ranks.
    pub fn may_join(&self, folder: &Path, records: &[PathBuf]) -> bool {
        let other = records.first().and_then(|file| RunRecord::read(file).ok()?.member);
        let own = &self.member;
        // A restart may have fewer ranks.
        let is_peer =
            |it: Member| it.job == own.job && (it.size == own.size || own.attempt != [0; 2]);
        other.is_some_and(is_peer) && !records.contains(&self.record_in(folder))
    }

    /// With no name for the job, only this tells a late rank from one of the next job.
    pub fn is_too_late_for(&self, folder: &Path) -> bool {
        let is_reported = |count| self.file(folder, &format!("count-{count}.reporting")).exists();
        self.member.job.is_none() && self.ended(folder).is_some_and(is_reported)
    }

    /// How many of this attempt's ranks have started, if all of those have ended.
    fn ended(&self, folder: &Path) -> Option<usize> {
        let (names, prefix) = (listing(folder), self.prefix());
        let own = names.iter().filter(|name| name.starts_with(&prefix));
        let started: Vec<_> = own.filter_map(|name| name.strip_suffix(".json")).collect();
        started.iter().all(|name| names.contains(&format!("{name}.ended"))).then_some(started.len())
    }

    pub fn finish(&self, folder: &Path, exit: Exit, share: bool) -> Duty {
        let file = |name: &str| self.file(folder, name);
        if create_new(&file(&format!("{}.ended", self.name)), share).is_err() {
            return Duty::PointToReport;
        }
        let (has_failed, ended) = (exit != Exit::Code(0), Instant::now());
        loop {
            let is_last_look = has_failed && ended.elapsed() >= LINGERING;
            let is_whole = |count: &usize| {
                self.member.size.is_none_or(|size| *count >= size as usize)
                    || self.began.elapsed() >= STARTING
                    || is_last_look
            };
            let count = self.ended(folder);
            if let Some(count) = count.filter(is_whole) {
                let shown = file(&format!("count-{count}.shown"));
                if create_new(&shown.with_extension("reporting"), share).is_ok() {
                    return Duty::Report(Turn { shown: Some(shown), share });
                }
                if !has_failed || shown.exists() {
                    return Duty::Leave;
                }
            } else if count.is_none() && !has_failed {
                return Duty::Leave;
            }
            if is_last_look {
                let is_first = create_new(&file("failed"), share).is_ok();
                return if is_first { Duty::PointToReport } else { Duty::Leave };
            }
            // Each look lists every rank, on a filesystem that they all share.
            std::thread::sleep(PAUSE + ended.elapsed() / 2);
        }
    }
}
