//! Keeps names from the traced program from acting on a terminal.

/// The text, with control characters and changes of writing direction spelled out.
pub fn plain(text: &str) -> String {
    let acts = |c: char| {
        c.is_control()
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        if acts(character) {
            plain.extend(character.escape_default())
        } else {
            plain.push(character)
        }
    }
    plain
}

/// At most `width` characters, and plain.
pub fn cut(text: &str, width: usize) -> String {
    let text = plain(text);
    match text.char_indices().nth(width) {
        Some(_) => text.chars().take(width.saturating_sub(3)).chain("...".chars()).collect(),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_stay_text() {
        assert_eq!(plain("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}
