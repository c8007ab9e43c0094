//! Keeps names from the traced program from acting as Markdown or HTML.

use crate::names::plain;

/// A link or a mention is defused by a zero-width space, since forums make them after unescaping.
pub fn escape(text: &str) -> String {
    let text = plain(text).replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.");
    let characters: Vec<_> = text.chars().collect();
    let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::with_capacity(text.len());
    for (index, character) in characters.iter().enumerate() {
        let acts = match character {
            '_' => !(is_word(index.wrapping_sub(1)) && is_word(index + 1)),
            '-' | '+' | '=' | '#' => index == 0,
            '.' | ')' => {
                index > 0
                    && characters[..index].iter().all(char::is_ascii_digit)
                    && !is_word(index + 1)
            }
            _ => r"\`*[]<>|~&$".contains(*character),
        };
        escaped.extend(acts.then_some('\\'));
        escaped.push(*character);
        escaped.extend((*character == '@').then_some('\u{200b}'));
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text() {
        assert_eq!(super::escape("draw_frame<T>(_a|b)"), r"draw_frame\<T\>(\_a\|b)");
        assert_eq!(super::escape("# ![x](y)\n"), r"\# !\[x\](y)\\n");
        assert_eq!(super::escape("1.5 ms"), "1.5 ms");
    }
}
