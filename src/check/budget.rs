//! A budget file: limits on a run, in TOML.

use crate::compare::OTHER_CAUSES;
use crate::rules::manual;
use crate::units::{Count, Nanos, parse_share};
use anyhow::{Context, Result, anyhow, ensure};
use cuwhy_format::api::{self, FUNCTIONS, FunctionId, Symbol};
use std::io::Read;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const LARGEST_FILE: u64 = 1 << 20;
const KEYS: [&str; 8] = [
    "allow",
    "fail_on",
    "tolerance",
    "max_failures",
    "max_console_share",
    "calls",
    "calls_per_frame",
    "frames",
];
pub const PERCENTILES: [&str; 3] = ["p50", "p99", "worst"];

#[derive(Default)]
pub struct Budget {
    pub allow: Vec<&'static str>,
    pub fails_on_warnings: bool,
    pub tolerance: Option<f64>,
    pub max_failures: Option<Count>,
    pub max_console_share: Option<f64>,
    pub calls: Vec<(FunctionId, f64)>,
    pub calls_per_frame: Vec<(FunctionId, f64)>,
    /// By position in `PERCENTILES`.
    pub frames: Vec<(usize, Nanos)>,
}

/// A mistake, and its offset in the file.
type Parsed<T> = std::result::Result<T, (usize, String)>;
type Value<'a> = Spanned<DeValue<'a>>;

fn one_of(
    word: &str,
    at: usize,
    what: &str,
    valid: impl Iterator<Item = &'static str> + Clone,
) -> Parsed<&'static str> {
    valid.clone().find(|it| *it == word).ok_or_else(|| {
        if KEYS.contains(&word) {
            return (at, format!("`{word}` belongs at the top, above every [table]"));
        }
        let likeness = |it: &&str| {
            (strsim::jaro_winkler(&word.to_lowercase(), &it.to_lowercase()) * 1e6) as u32
        };
        let holder = valid.clone().find(|it| word.len() > 3 && it.ends_with(word));
        (
            at,
            format!(
                "`{word}` is not {what}; the nearest is `{}`",
                holder.or(valid.max_by_key(likeness)).unwrap_or_default()
            ),
        )
    })
}

fn expected<T>(value: &Value, what: &str, found: Option<T>) -> Parsed<T> {
    found.ok_or_else(|| (value.span().start, format!("expected {what}")))
}

fn number(value: &Value) -> Parsed<f64> {
    let number = match value.get_ref() {
        DeValue::Integer(it) => {
            i64::from_str_radix(it.as_str(), it.radix()).ok().map(|it| it as f64)
        }
        DeValue::Float(it) => it.as_str().parse().ok(),
        _ => None,
    };
    expected(value, "a number that is not negative", number.filter(|it| *it >= 0.0))
}

fn text<'a>(value: &'a Value) -> Parsed<&'a str> {
    expected(value, "a string", value.get_ref().as_str())
}

fn share(value: &Value) -> Parsed<f64> {
    let found = value
        .get_ref()
        .as_str()
        .map_or(number(value).ok().filter(|it| *it <= 1.0), |it| parse_share(it).ok());
    expected(value, "a share, such as \"5%\" or 0.05", found)
}

/// Each key with its offset.
fn entries<'a>(table: &'a DeTable) -> impl Iterator<Item = (&'a str, usize, &'a Value<'a>)> {
    table.iter().map(|(key, value)| (key.get_ref().as_ref(), key.span().start, value))
}

fn table<'a>(value: &'a Value) -> Parsed<impl Iterator<Item = (&'a str, usize, &'a Value<'a>)>> {
    expected(value, "a table", value.get_ref().as_table().map(entries))
}

/// A name that no function has would be within any limit.
fn call_limits(value: &Value) -> Parsed<Vec<(FunctionId, f64)>> {
    let limit = |(key, at, limit)| {
        let name = Symbol::parse(key).map_or(key, |symbol| symbol.name);
        let name =
            one_of(name, at, "a function that cuwhy records", FUNCTIONS.iter().map(|it| it.name))?;
        Ok((api::find(name).unwrap_or_default(), number(limit)?))
    };
    table(value)?.map(limit).collect()
}

impl Budget {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read the budget {}", path.display()))?;
        ensure!(
            bytes.len() as u64 <= LARGEST_FILE,
            "the budget {} is larger than 1 MiB",
            path.display()
        );
        let (source, ..) = encoding_rs::UTF_8.decode(&bytes);
        Self::parse(&source).map_err(|(at, why)| {
            let line = source.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
            anyhow!("{}, line {line}: {why}", path.display())
        })
    }

    fn parse(source: &str) -> Parsed<Self> {
        let document = DeTable::parse(source)
            .map_err(|error| (error.span().unwrap_or_default().start, error.message().into()))?;
        let mut budget = Self::default();
        for (key, at, value) in entries(document.get_ref()) {
            match one_of(key, at, "a key of a budget", KEYS.into_iter())? {
                "allow" => {
                    let list = expected(value, "a list of findings", value.get_ref().as_array())?;
                    let id = |it| {
                        one_of(
                            text(it)?,
                            it.span().start,
                            "a finding",
                            manual::ids().chain(OTHER_CAUSES),
                        )
                    };
                    budget.allow = list.iter().map(id).collect::<Parsed<_>>()?;
                }
                "fail_on" => {
                    let severity = one_of(
                        text(value)?,
                        value.span().start,
                        "a severity",
                        ["error", "warning"].into_iter(),
                    )?;
                    budget.fails_on_warnings = severity == "warning";
                }
                "tolerance" => budget.tolerance = Some(share(value)?),
                "max_failures" => budget.max_failures = Some(Count(number(value)? as u64)),
                "max_console_share" => budget.max_console_share = Some(share(value)?),
                "calls" => budget.calls = call_limits(value)?,
                "calls_per_frame" => budget.calls_per_frame = call_limits(value)?,
                _ => {
                    for (key, at, limit) in table(value)? {
                        let key = one_of(key, at, "a key of [frames]", PERCENTILES.into_iter())?;
                        let time = limit
                            .get_ref()
                            .as_str()
                            .filter(|it| it.contains(char::is_alphabetic))
                            .and_then(|it| Nanos::parse(it).ok());
                        let position =
                            PERCENTILES.iter().position(|it| *it == key).unwrap_or_default();
                        budget.frames.push((
                            position,
                            expected(limit, "a time with its unit, such as \"16ms\"", time)?,
                        ));
                    }
                }
            }
        }
        Ok(budget)
    }
}
