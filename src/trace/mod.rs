//! Reads a trace folder into one in-memory model. A trace is untrusted: it may be cut short,
//! damaged, from elsewhere, or still being written.

mod blocks;
mod by_slot;
mod contents;
mod course;
mod definitions;
pub mod durations;
mod events;
mod frames;
pub mod gpu_time;
mod launches;
pub mod machine;
pub mod model;
mod placement;
mod process;
mod redact;
pub mod replay;
pub mod run_record;
mod runs;
mod selection;
mod survey;
mod tally;
mod threads;
mod timeline;
mod totals;
mod window;

use crate::files::{open_regular, path_from};
use crate::parallel;
use crate::progress::Progress;
use crate::units::Nanos;
use anyhow::{Context, Result, ensure};
use cuwhy_format::layout::{ELSEWHERE, EXTENSION};
use model::{Trace, Unreadable};
use run_record::RunRecord;
pub use selection::Selection;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

const LONGEST_PATH: u64 = 4096;
const MOST_SEARCHED: usize = 1000;
/// The ranks of one host each hold its readings, until they are merged.
const RECORDS_AT_ONCE: usize = 64;

fn is_process_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// A process's file is named after it.
pub fn pid_of(file: &Path) -> Option<u32> {
    file.file_name()?.to_str()?.split_once('-')?.0.parse().ok()
}

/// Whether writing to this path would destroy a recording.
pub fn is_trace_file(path: &Path) -> bool {
    let is_a_ranks = path.with_file_name("").ends_with(RunRecord::FOLDER)
        && RunRecord::read(path).is_ok_and(|run| run.member.is_some());
    path.exists() && (is_process_file(path) || path.ends_with(RunRecord::FILE) || is_a_ranks)
}

/// The folder's process files, sorted by name.
pub fn process_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| is_process_file(path));
    paths.sort();
    Ok(paths)
}

/// Where the trace is, if this file only points to one on a local disk.
pub fn elsewhere(path: &Path) -> Option<PathBuf> {
    let mut text = Vec::new();
    open_regular(path).ok()?.take(LONGEST_PATH).read_to_end(&mut text).ok()?;
    let target = path_from(text.strip_prefix(ELSEWHERE)?);
    (target.file_name() == path.file_name()).then_some(target)
}

fn open_process(path: &Path) -> Result<File> {
    let Some(local) = elsewhere(path) else { return Ok(open_regular(path)?) };
    open_regular(&local).with_context(|| {
        let local = local.display();
        format!("its process has not exited cleanly, and {local} is on that process's host")
    })
}

/// What to make of a folder, or of one process's file.
#[derive(Clone, Default)]
pub struct Request<'a> {
    pub range: Option<Range<Nanos>>,
    pub frame: Option<&'a str>,
    pub is_redacted: bool,
    /// A record that may be newer than its file.
    pub fresh: Option<(&'a Path, &'a RunRecord)>,
}

/// It fails only if there is nothing at all to report.
pub fn read(path: &Path, selection: &Selection, is_redacted: bool) -> Result<Trace> {
    let frame = selection.frame.as_deref();
    let request = Request { frame, is_redacted, ..Request::default() };
    // A part that is empty takes no walk of the timeline, and still tells how long the run is.
    let nothing = Request { range: Some(Nanos(u64::MAX)..Nanos(u64::MAX)), ..request.clone() };
    let life =
        selection.is_part().then(|| nothing.read(path)).transpose()?.and_then(|it| it.life());
    let range = life.map(|life| selection.range(life)).transpose()?;
    let trace = Request { range, ..request }.read(path)?;
    let has_frames = trace.processes.iter().any(|process| process.frames.is_some());
    ensure!(
        has_frames || frame.is_none(),
        "no kernel, call or NVTX range named {} occurs more than once (ranges need run --nvtx)",
        frame.unwrap_or_default()
    );
    Ok(trace)
}

fn why_empty(path: &Path, unreadable: Option<&Unreadable>) -> String {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().take(MOST_SEARCHED);
    let newest = inside
        .map(|entry| entry.path())
        .filter(|inner| !RunRecord::files(inner).is_empty())
        .max_by_key(|it| it.metadata().and_then(|it| it.modified()).ok());
    let folder = path.display();
    match (newest, unreadable) {
        (Some(inner), _) => {
            format!("no trace in {folder} itself; the newest inside it is {}", inner.display())
        }
        (_, Some(Unreadable { name, why })) => {
            format!("no readable trace in {folder}: {name}: {why}")
        }
        _ => format!(
            "no trace in {folder}: no recorded process called CUDA, or this is not a trace folder"
        ),
    }
}

impl Request<'_> {
    pub fn read(self, path: &Path) -> Result<Trace> {
        let Self { range, frame, is_redacted, fresh } = self;
        let files = if path.is_file() { Ok(vec![path.into()]) } else { process_files(path) };
        let files =
            files.with_context(|| format!("cannot read the trace folder {}", path.display()))?;
        let mut trace = Trace::default();
        let mut skip = |file: &Path, error: anyhow::Error| {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into();
            trace.unreadable.push(Unreadable { name, why: format!("{error:#}") });
        };
        let mut records = RunRecord::files(path);
        records.retain(|file| fresh.is_none_or(|(own, _)| file != own));
        let progress = Progress::new("reading", (records.len() + files.len()) as u64);
        fresh.inspect(|(_, run)| trace.runs.add((*run).clone()));
        for batch in records.chunks(RECORDS_AT_ONCE) {
            let runs = parallel::map(batch, |file| (RunRecord::read(file), progress.advance(1)).0);
            for (file, run) in batch.iter().zip(runs) {
                run.map_or_else(|error| skip(file, error), |run| trace.runs.add(run));
            }
        }
        let context = process::Context { range, frame, is_redacted, runs: &trace.runs };
        let processes =
            parallel::map(&files, |file| (process::read(file, &context), progress.advance(1)).0);
        for (file, process) in files.iter().zip(processes) {
            process.map_or_else(|error| skip(file, error), |it| trace.processes.push(it));
        }
        trace.processes.sort_by_key(|process| (process.info.rank, process.born, process.pid));
        ensure!(
            !trace.processes.is_empty() || !trace.runs.all.is_empty(),
            why_empty(path, trace.unreadable.first())
        );
        if is_redacted {
            redact::trace(&mut trace);
        }
        Ok(trace)
    }
}
