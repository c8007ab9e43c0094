//! Readable names for C++ and Rust symbols.

use cpp_demangle::{DemangleOptions, Symbol};
use std::collections::HashSet;
use std::fmt::{self, Write};

/// A short symbol can expand without end. Past this it stays as it is.
const LONGEST_NAME: usize = 16 << 10;

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0.len() < LONGEST_NAME).then(|| self.0.push_str(text)).ok_or(fmt::Error)
    }
}

fn cpp(symbol: &str, options: DemangleOptions) -> Option<String> {
    let mut name = Bounded(String::new());
    let parsed = Symbol::new(symbol.as_bytes()).ok().filter(|_| symbol.starts_with("_Z"))?;
    parsed.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

/// With its parameters, which tell overloads apart.
pub fn kernel(symbol: &str) -> String {
    cpp(symbol, DemangleOptions::new()).unwrap_or_else(|| symbol.into())
}

/// The name alone.
pub fn function(symbol: &str) -> String {
    let rust = rustc_demangle::try_demangle(symbol)
        .ok()
        .filter(|_| !symbol.starts_with("_ZN") || symbol.contains("17h"));
    rust.map(|name| format!("{name:#}"))
        .or_else(|| cpp(symbol, DemangleOptions::new().no_params().no_return_type()))
        .unwrap_or_else(|| symbol.into())
}

/// A C++ name without its return type, template arguments and parameters.
pub fn short(name: &str) -> String {
    // Python's `<module>` and `<lambda>`.
    if name.starts_with('<') && name.find('>') == Some(name.len() - 1) {
        return name.into();
    }
    let name = name.strip_prefix("void ").unwrap_or(name).replace("(anonymous namespace)::", "");
    let mut depth = 0usize;
    let mut short = String::new();
    for (index, character) in name.char_indices() {
        match character {
            '<' if depth == 0 => short += "<...>",
            '(' if depth == 0 && index > 0 => break,
            '[' if depth == 0 && name[index..].starts_with("[abi:") => break,
            _ if depth == 0 => short.push(character),
            _ => {}
        }
        depth =
            (depth + usize::from(character == '<')).saturating_sub(usize::from(character == '>'));
    }
    short
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Short names. Those that would be the same keep a template argument that tells them apart.
pub fn distinct(names: &[&str]) -> Vec<String> {
    let shorts: Vec<_> = names.iter().map(|name| short(name)).collect();
    let tell = |(name, own): (&&str, &String)| {
        let twins =
            names.iter().zip(&shorts).filter(|(other, short)| *short == own && *other != name);
        let twins: Vec<HashSet<_>> = twins.map(|(other, _)| words(other).collect()).collect();
        let rarity =
            |word: &&str| (twins.iter().filter(|it| !it.contains(word)).count(), word.len());
        match words(name).max_by_key(rarity).filter(|word| rarity(word).0 > 0) {
            Some(word) if own.contains("<...>") => {
                own.replacen("<...>", &format!("<..{word}..>"), 1)
            }
            Some(word) => format!("{own}(..{word}..)"),
            None => own.clone(),
        }
    };
    names.iter().zip(&shorts).map(tell).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_readable() {
        assert_eq!(super::kernel("_Z5scaleIfEvPT_"), "void scale<float>(float*)");
        assert_eq!(super::kernel("i"), "i");
        assert_eq!(super::function("_Z5scaleIfEvPT_"), "scale<float>");
        assert_eq!(super::function("_ZN3app4draw17h0123456789abcdefE"), "app::draw");
    }

    #[test]
    fn twins_are_told_apart() {
        let names =
            ["void each<4, at::Add<float>>(int)", "void each<4, at::Gelu<float>>(int)", "f<int>()"];
        assert_eq!(super::distinct(&names), ["each<..Add..>", "each<..Gelu..>", "f<...>"]);
    }

    #[test]
    fn template_names_are_shortened() {
        let name = "void at::(anonymous namespace)::fill<4, at::F<float(int)>>(int, float*)";
        assert_eq!(super::short(name), "at::fill<...>");
        assert_eq!(super::short("m::smooth[abi:v1](float*)"), "m::smooth");
        assert_eq!(super::short("(other)"), "(other)");
    }
}
