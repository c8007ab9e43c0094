//! A view formats a report, and computes nothing.

mod plain;
mod text;

use crate::report::Report;
pub use plain::plain;
use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Where a report is going.
pub struct Page<'a> {
    /// The terminal's width, if it is a terminal.
    pub columns: Option<usize>,
    /// The folder to name at the end, if it is kept.
    pub trace: Option<&'a Path>,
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
