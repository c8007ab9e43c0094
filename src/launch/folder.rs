//! The folder that `run` records into. An existing trace is never overwritten.

use super::job::{Duty, Rank, Turn};
use crate::files::{create_new, make_folder, open_regular};
use crate::trace;
use crate::trace::run_record::{Exit, Member, RunRecord};
use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const LONGEST_STEM: usize = 40;

pub struct Folder {
    path: PathBuf,
    is_new: bool,
    share: bool,
    rank: Option<Rank>,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the trace to {} (choose another folder with -o)", path.display())
}

fn safe(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' };
    name.chars().take(LONGEST_STEM).map(safe).collect()
}

/// Whether it holds no trace but that of the other ranks of the job.
fn is_free(path: &Path, rank: Option<&Rank>) -> io::Result<bool> {
    // In this order, since a rank writes its record before its program starts.
    let (processes, records) = (trace::process_files(path)?, RunRecord::files(path));
    Ok(processes.is_empty() && records.is_empty()
        || rank.is_some_and(|rank| rank.may_join(path, &records)))
}

impl Folder {
    pub fn at(path: &Path, share: bool, rank: Option<Rank>) -> Result<Self> {
        let is_new = !path.exists();
        make_folder(path, share, true).with_context(|| cannot_write(path))?;
        ensure!(
            is_free(path, rank.as_ref()).with_context(|| cannot_write(path))?,
            "{} already holds a trace: choose another folder with -o, or remove it",
            path.display()
        );
        Ok(Self { path: path.into(), is_new, share, rank })
    }

    /// A new folder here, named after the program and the time. Ranks start at different times, so
    /// theirs is named after the job.
    pub fn named_after(program: &OsStr, share: bool, rank: Option<Rank>) -> Result<Self> {
        let rank = rank.filter(|rank| rank.member.size.is_some());
        let occasion = match rank.as_ref().map(|rank| &rank.member.job) {
            Some(Some(job)) => format!("job-{}", safe(job)),
            Some(None) => "job".into(),
            None => jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string(),
        };
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let stem = format!("cuwhy-{}-{occasion}", safe(&name));
        let mut path = PathBuf::from(&stem);
        let mut number = 1;
        while let Err(error) = make_folder(&path, share, false) {
            if error.kind() != ErrorKind::AlreadyExists {
                return Err(error).with_context(|| cannot_write(&path));
            }
            if rank.as_ref().is_some_and(|it| !it.is_too_late_for(&path))
                && is_free(&path, rank.as_ref()).unwrap_or(false)
            {
                break;
            }
            number += 1;
            path = format!("{stem}-{number}").into();
        }
        Ok(Self { path, is_new: true, share, rank })
    }

    pub(super) fn member(&self) -> Option<Member> {
        self.rank.as_ref().map(|rank| rank.member.clone())
    }

    pub fn duty(&self, exit: Exit) -> Duty {
        match &self.rank {
            Some(rank) => rank.finish(&self.path, exit, self.share),
            None => Duty::Report(Turn::default()),
        }
    }

    pub(super) fn record(&self) -> PathBuf {
        self.rank.as_ref().map_or(self.path.join(RunRecord::FILE), |it| it.record_in(&self.path))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn draft(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<NamedTempFile> {
        let mut draft =
            tempfile::Builder::new().make_in(&self.path, |path| create_new(path, self.share));
        // The draft's own name would only confuse an error message.
        draft = draft.map_err(|error| error.kind().into());
        draft.and_then(|mut draft| fill(draft.as_file_mut()).map(|()| draft))
    }

    fn draft_record(&self, run: &RunRecord) -> io::Result<NamedTempFile> {
        self.draft(|file| file.write_all(&serde_json::to_vec(run)?))
    }

    /// Writes the first record, which proves that the folder is writable and is ours alone.
    pub(super) fn claim(&self, run: &RunRecord) -> Result<()> {
        let persist = |draft: NamedTempFile| Ok(draft.persist_noclobber(self.record())?);
        make_folder(&self.record().with_file_name(""), self.share, true)
            .and_then(|()| self.draft_record(run))
            .and_then(persist)
            .map(drop)
            .with_context(|| cannot_write(&self.path))
    }

    pub(super) fn update(&self, run: &RunRecord) -> io::Result<()> {
        self.draft_record(run)?.persist(self.record())?;
        Ok(())
    }

    /// Takes back a claim, when the program did not start.
    pub(super) fn release(&self) {
        let _ = fs::remove_file(self.record());
        let _ = fs::remove_dir(self.path.join(RunRecord::FOLDER));
    }

    pub(super) fn remove_if_new(&self) {
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }

    /// Brings in the traces that dead processes left on a local disk. One that cannot be moved
    /// stays where it is, and is read from there.
    pub(super) fn gather(&self, is_wanted: impl Fn(u32) -> bool) {
        let files = trace::process_files(&self.path).unwrap_or_default();
        for path in files.into_iter().filter(|file| trace::pid_of(file).is_some_and(&is_wanted)) {
            let _ = trace::elsewhere(&path).map(|local| -> Result<()> {
                let mut source = open_regular(&local)?;
                source.try_lock_shared()?;
                self.draft(|file| io::copy(&mut source, file).and_then(|_| file.sync_data()))?
                    .persist(&path)?;
                Ok(fs::remove_file(local)?)
            });
        }
    }
}
