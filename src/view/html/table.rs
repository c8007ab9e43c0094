//! A table that the script can sort.

use super::parts::{LONGEST_NAME, left_out};
use crate::names::{cut, word};
use crate::report::GpuFigures;
use crate::units::{Bytes, Count, Nanos};
use crate::view::words::NOT_OBSERVED;
use maud::{Html, html};

const MOST_ROWS: usize = 1000;
/// As in `tables.css`.
const FOLDED_ROWS: usize = 10;
const SHORT_NAME: usize = 120;

#[derive(Default)]
pub struct Cell {
    /// `None` if it was not observed.
    text: Option<String>,
    /// What a figure is sorted by.
    key: Option<f64>,
    hint: Option<String>,
    is_figure: bool,
    is_name: bool,
}

impl Cell {
    pub fn text(text: Option<impl ToString>) -> Self {
        Self { text: text.map(|text| text.to_string()), ..Self::default() }
    }

    pub fn word(variant: impl serde::Serialize) -> Self {
        Self::text(word(variant))
    }

    pub fn name(name: &str) -> Self {
        Self { is_name: true, ..Self::text(Some(cut(name, SHORT_NAME))) }
    }

    /// With the start of its template arguments, which tell it from its siblings.
    pub fn kernel(name: &str) -> Self {
        Self::name(name.strip_prefix("void ").unwrap_or(name)).hint(name)
    }

    pub fn figure(figure: Option<(f64, String)>) -> Self {
        let (key, text) = figure.unzip();
        Self { text, key, is_figure: true, ..Self::default() }
    }

    pub fn number(number: Option<impl Into<u64>>) -> Self {
        Self::figure(number.map(Into::into).map(|number| (number as f64, number.to_string())))
    }

    pub fn count(count: impl Into<Option<Count>>) -> Self {
        Self::figure(count.into().map(|count| (count.0 as f64, count.to_string())))
    }

    pub fn bytes(bytes: Bytes) -> Self {
        Self::figure(Some((bytes.0 as f64, bytes.to_string())))
    }

    pub fn time(time: impl Into<Option<Nanos>>) -> Self {
        Self::figure(time.into().map(|time| (time.0 as f64, time.to_string())))
    }

    /// A time that is an estimate if it has a range.
    pub fn ranged(time: Option<Nanos>, range: Option<[Nanos; 2]>) -> Self {
        let hint = range.map(|[low, high]| format!("an estimate: from {low} to {high}"));
        Self { hint, ..Self::time(time).estimated(range.is_some()) }
    }

    pub fn gpu_time(figures: &GpuFigures) -> Self {
        Self::ranged(figures.gpu_ns, figures.gpu_range_ns)
    }

    pub fn estimated(self, is_estimate: bool) -> Self {
        let mark = if is_estimate { "~" } else { "" };
        Self { text: self.text.map(|text| format!("{mark}{text}")), ..self }
    }

    pub fn hint(self, hint: &str) -> Self {
        Self { hint: Some(cut(hint, LONGEST_NAME)), ..self }
    }

    fn markup(&self) -> Html {
        let Some(text) = &self.text else {
            return html! { td.unknown.figure[self.is_figure] title=(NOT_OBSERVED) { "–" } };
        };
        html! {
            td.figure[self.is_figure] data-key=[self.key] title=[&self.hint] {
                @if self.is_name { code { (text) } } @else { (cut(text, LONGEST_NAME)) }
            }
        }
    }
}

/// Nothing if there are no rows.
pub fn table<const N: usize>(
    title: &str,
    header: [&str; N],
    mut rows: impl Iterator<Item = [Cell; N]>,
) -> Html {
    let shown: Vec<_> = rows.by_ref().take(MOST_ROWS).collect();
    html! {
        @if let Some(first) = shown.first() {
            .card.table.folded {
                h3 { (title) }
                div { table aria-label=(title) {
                    thead { tr { @for (name, cell) in header.iter().zip(first) {
                        th.figure[cell.is_figure] { button { (name) } }
                    } } }
                    tbody { @for row in &shown { tr { @for cell in row { (cell.markup()) } } } }
                } }
                @if shown.len() > FOLDED_ROWS {
                    button.more {
                        span.every { "Show " (Count(shown.len() as u64)) " rows" }
                        span.fewer { "Show fewer" }
                    }
                }
                (left_out(shown.len(), shown.len() + rows.count(), "rows"))
            }
        }
    }
}
