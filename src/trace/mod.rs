//! Reads a trace folder into one in-memory model. A trace is untrusted: it may be cut short,
//! damaged, from elsewhere, or still being written.

mod blocks;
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
mod process;
pub mod run_record;
mod selection;
mod survey;
mod tally;
mod threads;
mod timeline;
mod totals;
mod window;

use crate::files::{open_regular, path_from};
use crate::units::Nanos;
use anyhow::{Context, Result, bail, ensure};
use cuwhy_format::layout::{ELSEWHERE, EXTENSION};
use model::{Trace, Unreadable};
use run_record::RunRecord;
pub use selection::Selection;
use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

const LONGEST_PATH: u64 = 4096;

fn is_process_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// Whether writing to this path would destroy a recording.
pub fn is_trace_file(path: &Path) -> bool {
    path.exists() && (is_process_file(path) || path.ends_with(RunRecord::FILE))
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

fn read_process(path: &Path, context: &process::Context) -> Result<model::Process> {
    let file = match elsewhere(path) {
        Some(local) => open_regular(&local).with_context(|| {
            format!(
                "its process has not exited cleanly, and {} is on that process's host",
                local.display()
            )
        })?,
        None => open_regular(path)?,
    };
    process::read(&file, context)
}

/// Reads a folder, or one process's file. It fails only if there is nothing at all to report.
pub fn read(path: &Path, selection: &Selection) -> Result<Trace> {
    let frame = selection.frame.as_deref();
    let mut trace = read_with(path, RunRecord::read(path), None, frame)?;
    if let Some(range) = selection.range(&trace)? {
        trace = read_with(path, Ok(trace.run), Some(range), frame)?;
    }
    let has_frames = trace.processes.iter().any(|process| process.frames.is_some());
    ensure!(
        has_frames || frame.is_none(),
        "no kernel, call or NVTX range named {} occurs more than once (ranges need run --nvtx)",
        frame.unwrap_or_default()
    );
    Ok(trace)
}

/// The same for `run`, whose record may be newer than the folder's.
pub fn read_after(path: &Path, run: RunRecord) -> Result<Trace> {
    read_with(path, Ok(Some(run)), None, None)
}

fn read_with(
    path: &Path,
    run: Result<Option<RunRecord>>,
    range: Option<Range<Nanos>>,
    frame: Option<&str>,
) -> Result<Trace> {
    let files = if path.is_file() { Ok(vec![path.into()]) } else { process_files(path) };
    let files =
        files.with_context(|| format!("cannot read the trace folder {}", path.display()))?;
    let mut trace = Trace::default();
    let mut skip = |file: &Path, error: anyhow::Error| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into();
        trace.unreadable.push(Unreadable { name, why: format!("{error:#}") });
    };
    let run = run.map_err(|error| skip(&path.join(RunRecord::FILE), error)).ok().flatten();
    let busy_helpers = run.as_ref().map_or(&[][..], |run| &run.busy_helpers_unix_ns);
    let context = process::Context { range, frame, busy_helpers };
    let read =
        |file: &PathBuf| read_process(file, &context).map_err(|error| skip(file, error)).ok();
    trace.processes = files.iter().filter_map(read).collect();
    trace.processes.sort_by_key(|process| (process.info.rank, process.born, process.pid));
    trace.run = run;
    if trace.processes.is_empty() && trace.run.is_none() {
        let folder = path.display();
        match trace.unreadable.first() {
            Some(Unreadable { name, why }) => bail!("no readable trace in {folder}: {name}: {why}"),
            None => bail!(
                "no trace in {folder}: no recorded process called CUDA, or this is not a trace folder"
            ),
        }
    }
    Ok(trace)
}
