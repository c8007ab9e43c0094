//! The trace as Parquet tables: `TABLE/host=HOST/rank=RANK/PID-ID.parquet`.

mod events;
mod table;
mod totals;

use crate::files::make_folder;
use crate::parallel;
use crate::progress::Progress;
use crate::report::Portion;
use crate::sites::Symbols;
use crate::trace::model::{Process, Trace};
use crate::trace::replay;
use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::fs;
use std::path::{Path, PathBuf};
use table::{Column, Table};

/// How Hive, Spark and DuckDB write a null in a folder's name.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const LONGEST_HOST: usize = 64;
/// An export that is interrupted leaves one behind.
const DRAFT: &str = ".cuwhy-draft-";

struct Place<'a> {
    root: &'a Path,
    partition: PathBuf,
    name: PathBuf,
    pid: u64,
}

impl<'a> Place<'a> {
    fn of(process: &Process, root: &'a Path) -> Self {
        let host = &process.info.host[..process.info.host.floor_char_boundary(LONGEST_HOST)];
        let host = utf8_percent_encode(if host.is_empty() { NULL } else { host }, ESCAPED);
        let rank = process.info.rank.map_or(NULL.into(), |rank| rank.to_string());
        let name = process.origin.path.with_extension("parquet");
        let name = name.file_name().unwrap_or_default().into();
        Self { root, partition: format!("host={host}/rank={rank}").into(), name, pid: process.pid }
    }

    fn create<R>(&self, table: &str, columns: &'a [(&str, Column<R>)]) -> Result<Table<'a, R>> {
        let folder = self.root.join(table).join(&self.partition);
        fs::create_dir_all(&folder)?;
        Table::create(&folder.join(&self.name), self.pid, columns)
    }

    fn write<R>(&self, table: &str, columns: &'a [(&str, Column<R>)], rows: Vec<R>) -> Result<()> {
        let mut table = self.create(table, columns)?;
        rows.into_iter().try_for_each(|row| table.add(row))?;
        table.finish()
    }
}

fn write_process(
    process: &Process,
    portion: Portion,
    root: &Path,
    progress: &Progress,
) -> Result<()> {
    let place = Place::of(process, root);
    place.write("processes", totals::PROCESSES, vec![portion.process])?;
    place.write("calls", totals::CALLS, portion.calls)?;
    place.write("kernels", totals::KERNELS, portion.kernels)?;
    place.write("graphs", totals::GRAPHS, portion.graphs)?;
    place.write("copies", totals::COPIES, portion.copies)?;
    place.write("failures", totals::FAILURES, portion.failures)?;
    place.write("console", totals::CONSOLE, portion.console)?;
    place.write("findings", totals::FINDINGS, portion.findings)?;
    let (mut table, mut rows) = (place.create("events", events::COLUMNS)?, events::Rows::default());
    let (mut result, mut count) = (Ok(()), progress.counter());
    replay::events(process, None, |event| {
        if result.is_ok() {
            result = table.add(rows.of(event));
            count();
        }
    })?;
    result.and_then(|()| table.finish())
}

/// The folder appears whole or not at all, so that no query sums a part of it.
pub fn write(trace: &Trace, symbols: Symbols, folder: &Path) -> Result<()> {
    let cannot = || format!("cannot write to {}", folder.display());
    make_folder(folder, true, true).with_context(cannot)?;
    for entry in fs::read_dir(folder).with_context(cannot)? {
        let entry = entry?;
        let is_draft = entry.file_name().to_string_lossy().starts_with(DRAFT);
        ensure!(is_draft, "{} is not empty: choose another folder, or remove it", folder.display());
        fs::remove_dir_all(entry.path()).with_context(cannot)?;
    }
    let draft = tempfile::TempDir::with_prefix_in(DRAFT, folder);
    let draft = draft.map_err(|it| std::io::Error::from(it.kind())).with_context(cannot)?;
    let (progress, portions) =
        (Progress::new("exporting", trace.events()), Portion::maker(trace, symbols));
    let numbers = Vec::from_iter(0..trace.processes.len());
    let write = |index: &usize| {
        write_process(&trace.processes[*index], portions(*index), draft.path(), &progress)
    };
    parallel::map(&numbers, write).into_iter().collect::<Result<()>>().with_context(cannot)?;
    for table in fs::read_dir(draft.path())? {
        let table = table?;
        fs::rename(table.path(), folder.join(table.file_name())).with_context(cannot)?;
    }
    Ok(())
}
