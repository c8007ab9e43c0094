//! Each finding's section of the manual.

const MANUAL: &str = include_str!("../../docs/findings.md");

/// Each finding's id and text.
pub fn sections() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    MANUAL.split("\n## ").filter_map(|section| section.strip_prefix('`')?.split_once("`\n\n"))
}

pub fn ids() -> impl Iterator<Item = &'static str> + Clone {
    sections().map(|(id, _)| id)
}
