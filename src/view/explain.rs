//! `cuwhy explain`: a finding's section of the manual.

use super::Page;
use super::screen::{Screen, Tone};
use crate::rules::manual::sections;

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
