//! A view formats a report, and computes nothing.

mod comparison;
pub mod explain;
mod html;
mod live;
mod markdown;
mod proof;
mod screen;
mod snapshot;
mod system;
mod text;
mod words;

use crate::compare::Comparison;
use crate::files::Stream;
use crate::prove::Proof;
use crate::report::Report;
use crate::top::Snapshot;
pub use live::Live;
use serde::Serialize;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
}

/// Where a report is going.
#[derive(Clone, Copy, Default)]
pub struct Page<'a> {
    /// The terminal's width, if it is a terminal.
    pub columns: Option<usize>,
    pub has_colour: bool,
    pub is_markdown: bool,
    /// The folder to name at the end, if it is kept.
    pub trace: Option<&'a Path>,
}

impl Page<'_> {
    pub fn of(stream: &(impl Stream + IsTerminal)) -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
        // Windows sets no `TERM`, and its consoles take escape codes once they are asked to.
        let is_dumb = anstyle_query::windows::enable_ansi_colors().map_or(is_dumb, |is_on| !is_on);
        Self {
            columns: terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into()),
            has_colour: stream.is_terminal() && !is_set("NO_COLOR") && !is_dumb,
            ..Self::default()
        }
    }
}

/// What can be shown to people as well as to programs.
pub trait Viewable: Serialize {
    fn text(&self, page: &Page) -> String;
    fn html(&self, page: &Page) -> String;
}

impl Viewable for Report {
    fn text(&self, page: &Page) -> String {
        text::render(self, page)
    }

    fn html(&self, page: &Page) -> String {
        html::report::render(self, page)
    }
}

impl Viewable for Comparison {
    fn text(&self, page: &Page) -> String {
        comparison::render(self, page)
    }

    fn html(&self, _: &Page) -> String {
        html::comparison::render(self)
    }
}

impl Viewable for Proof {
    fn text(&self, page: &Page) -> String {
        proof::render(self, page)
    }

    fn html(&self, _: &Page) -> String {
        html::proof::render(self)
    }
}

pub fn snapshot(snapshot: &Snapshot, page: &Page) -> String {
    snapshot::render(snapshot, page)
}

pub fn write(
    result: &impl Viewable,
    format: Format,
    page: &Page,
    to: &mut impl Write,
) -> io::Result<()> {
    let mut to = io::BufWriter::new(to);
    match format {
        Format::Text => to.write_all(result.text(page).as_bytes())?,
        Format::Html => to.write_all(result.html(page).as_bytes())?,
        Format::Json => serde_json::to_writer_pretty(&mut to, result)?,
        Format::Markdown => {
            to.write_all(result.text(&Page { is_markdown: true, ..*page }).as_bytes())?
        }
    }
    to.write_all(b"\n")?;
    to.flush()
}
