//! `cuwhy explain`: a finding's section of the manual.

use super::Page;
use super::screen::{Screen, Tone};

const MANUAL: &str = include_str!("../../docs/findings.md");

/// Each finding's id and text.
fn sections() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    MANUAL.split("\n## ").filter_map(|section| section.strip_prefix('`')?.split_once("`\n\n"))
}

pub fn ids() -> impl Iterator<Item = &'static str> + Clone {
    sections().map(|(id, _)| id)
}

/// With no id, each finding and the first sentence of its meaning.
pub fn render(id: Option<&str>, page: &Page) -> String {
    let mut screen = Screen::new(page);
    let unwrapped =
        |text: &str| text.replace(['`', '*'], "").split_whitespace().collect::<Vec<_>>().join(" ");
    let Some((id, text)) =
        sections().find(|(own, _)| id.is_some_and(|id| id.eq_ignore_ascii_case(own)))
    else {
        for (id, text) in sections() {
            screen.say(
                &format!("{id:18}"),
                unwrapped(text).split_inclusive(". ").next().unwrap_or_default(),
            );
        }
        return screen.lines.join("\n");
    };
    screen.stress(Tone::Heading, "", id);
    for paragraph in text.trim().split("\n\n") {
        screen.skip();
        match paragraph.strip_prefix("- ") {
            Some(list) => list.split("\n- ").for_each(|item| screen.say("- ", &unwrapped(item))),
            None => screen.say("", &unwrapped(paragraph)),
        }
    }
    screen.lines.join("\n")
}
