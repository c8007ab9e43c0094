//! The folder that `run` records into. An existing trace is never overwritten.

use crate::files::{create_new, make_folder, open_regular};
use crate::trace::{self, run_record::RunRecord};
use anyhow::{Context, Result, bail};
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
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the trace to {} (choose another folder with -o)", path.display())
}

impl Folder {
    pub fn at(path: &Path, share: bool) -> Result<Self> {
        let is_new = !path.exists();
        make_folder(path, share, true).with_context(|| cannot_write(path))?;
        if !trace::process_files(path).with_context(|| cannot_write(path))?.is_empty()
            || path.join(RunRecord::FILE).exists()
        {
            bail!(
                "{} already holds a trace: choose another folder with -o, or remove it",
                path.display()
            );
        }
        Ok(Self { path: path.into(), is_new, share })
    }

    /// A new folder here, named after the program and the time.
    pub fn named_after(program: &OsStr, share: bool) -> Result<Self> {
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        let safe = |c: char| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' };
        let stem: String = name.chars().take(LONGEST_STEM).map(safe).collect();
        let stem = format!("cuwhy-{stem}-{}", jiff::Zoned::now().strftime("%Y%m%d-%H%M%S"));
        let mut path = PathBuf::from(&stem);
        let mut number = 1;
        while let Err(error) = make_folder(&path, share, false) {
            if error.kind() != ErrorKind::AlreadyExists {
                return Err(error).with_context(|| cannot_write(&path));
            }
            number += 1;
            path = format!("{stem}-{number}").into();
        }
        Ok(Self { path, is_new: true, share })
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
        self.draft(|file| file.write_all(&serde_json::to_vec_pretty(run)?))
    }

    /// Writes the first record, which proves that the folder is writable and is ours alone.
    pub(super) fn claim(&self, run: &RunRecord) -> Result<()> {
        let persist =
            |draft: NamedTempFile| Ok(draft.persist_noclobber(self.path.join(RunRecord::FILE))?);
        self.draft_record(run).and_then(persist).map(drop).with_context(|| cannot_write(&self.path))
    }

    pub(super) fn update(&self, run: &RunRecord) -> io::Result<()> {
        self.draft_record(run)?.persist(self.path.join(RunRecord::FILE))?;
        Ok(())
    }

    /// Takes back a claim, when the program did not start.
    pub(super) fn release(&self) {
        let _ = fs::remove_file(self.path.join(RunRecord::FILE));
    }

    pub(super) fn remove_if_new(&self) {
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }

    /// Brings in the traces that dead processes left on a local disk. One that cannot be moved
    /// stays where it is, and is read from there.
    pub(super) fn gather(&self) {
        for path in trace::process_files(&self.path).unwrap_or_default() {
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
