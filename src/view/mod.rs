//! A view formats a report, and computes nothing.

pub mod explain;
mod plain;
mod screen;
mod text;

use crate::report::Report;
pub use plain::plain;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Where a report is going.
#[derive(Default)]
pub struct Page<'a> {
    /// The terminal's width, if it is a terminal.
    pub columns: Option<usize>,
    pub has_colour: bool,
    /// The folder to name at the end, if it is kept.
    pub trace: Option<&'a Path>,
}

impl Page<'_> {
    pub fn of(stream: &impl AsFd) -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
        Self {
            columns: terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into()),
            has_colour: stream.as_fd().is_terminal() && !is_set("NO_COLOR") && !is_dumb,
            trace: None,
        }
    }
}

pub fn write(report: &Report, format: Format, page: &Page, to: &mut impl Write) -> io::Result<()> {
    let mut bytes = match format {
        Format::Text => text::render(report, page).into_bytes(),
        Format::Json => serde_json::to_vec_pretty(report)?,
    };
    bytes.push(b'\n');
    to.write_all(&bytes)?;
    to.flush()
}
