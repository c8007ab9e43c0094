//! Paragraphs and tables that fit a terminal, or the same in Markdown.

use super::{Page, markdown};
use crate::names::{cut, plain};
use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};

const WIDTHS: std::ops::RangeInclusive<usize> = 40..=120;
const NARROWEST_NAME: usize = 16;
const WIDEST_CELL: usize = 600;

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Error,
    Heading,
}

pub struct Screen {
    width: usize,
    has_colour: bool,
    is_markdown: bool,
    pub lines: Vec<String>,
}

impl Screen {
    pub fn new(page: &Page) -> Self {
        let width = page.columns.unwrap_or(*WIDTHS.end()).clamp(*WIDTHS.start(), *WIDTHS.end());
        Self {
            width,
            has_colour: page.has_colour,
            is_markdown: page.is_markdown,
            lines: Vec::new(),
        }
    }

    /// Adds a paragraph, wrapped under its `indent`.
    pub fn say(&mut self, indent: &str, text: &str) {
        self.stress(Tone::Plain, indent, text);
    }

    pub fn stress(&mut self, tone: Tone, indent: &str, text: &str) {
        if self.is_markdown {
            let mark = if matches!(tone, Tone::Plain) { "" } else { "**" };
            let (label, text) = (indent.trim(), markdown::escape(text.trim()));
            let label = match label.chars().next_back() {
                None => indent.chars().take(3).collect(),
                Some('.' | ':') => format!("{label} "),
                Some(_) => format!("{label}: "),
            };
            // Two spaces end a line inside a paragraph.
            return self.lines.push(format!("{label}{mark}{text}{mark}  "));
        }
        let style = match tone {
            _ if !self.has_colour => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Good => AnsiColor::Green.on_default().bold(),
            Tone::Warning => AnsiColor::Yellow.on_default().bold(),
            Tone::Error => AnsiColor::Red.on_default().bold(),
            Tone::Heading => Style::new().bold(),
        };
        let (text, hanging) = (plain(text), " ".repeat(indent.len()));
        let options = textwrap::Options::new(self.width)
            .initial_indent(indent)
            .subsequent_indent(&hanging)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.lines.extend(
            textwrap::wrap(&text, options)
                .into_iter()
                .map(|line| format!("{style}{line}{style:#}")),
        );
    }

    pub fn skip(&mut self) {
        self.lines.push(String::new());
    }

    /// A table of words, for Markdown.
    pub fn list(&mut self, header: [&str; 2], rows: impl Iterator<Item = [String; 2]>) {
        self.markdown_table(
            &Vec::from_iter([header.map(Into::into)].into_iter().chain(rows)),
            "---",
        );
    }

    fn markdown_table<const N: usize>(&mut self, rows: &[[String; N]], rule: &str) {
        let line = |row: &[String; N]| {
            let cells = row.each_ref().map(|cell| markdown::escape(&cut(cell, WIDEST_CELL)));
            format!("| {} |", cells.join(" | "))
        };
        self.skip();
        self.lines.push(line(&rows[0]));
        self.lines.push(format!("| --- |{}", format!(" {rule} |").repeat(N - 1)));
        self.lines.extend(rows[1..].iter().map(line));
    }

    /// The first column is a name, and takes the room that is left. The last columns go if that is
    /// too little.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        let rows: Vec<_> = std::iter::once(header.map(Into::into)).chain(rows).collect();
        if rows.len() == 1 {
            return;
        }
        if self.is_markdown {
            return self.markdown_table(&rows, "---:");
        }
        let widest = |column: usize| {
            rows.iter().map(|row| row[column].chars().count() + 2).max().unwrap_or(0)
        };
        let room = |columns| self.width.saturating_sub((1..columns).map(widest).sum());
        let columns = (1..=N).rfind(|columns| room(*columns) >= NARROWEST_NAME).unwrap_or(1);
        let cell = |(index, text): (usize, &String)| {
            if index == 0 { cut(text, room(columns)) } else { plain(text) }
        };
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.add_rows(rows.iter().map(|row| row[..columns].iter().enumerate().map(cell)));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if index == 0 {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        self.skip();
        self.lines.extend(table.lines().map(|line| line.trim_end().into()));
    }
}
