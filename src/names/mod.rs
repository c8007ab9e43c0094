//! Names, mostly from the traced program, made fit to show.

pub mod demangle;
mod plain;

use cuwhy_format::ledger::Activity;
pub use plain::{cut, plain};

/// The path may be one of the other system's.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Each once and in order, or `None` if there are none.
pub fn joined(names: impl IntoIterator<Item = String>) -> Option<String> {
    let names = Vec::from_iter(std::collections::BTreeSet::from_iter(names));
    (!names.is_empty()).then(|| names.join(", "))
}

pub fn activity(activity: Activity) -> &'static str {
    match activity {
        Activity::OwnCode => "own code",
        Activity::Console => "console",
        Activity::Launch => "launches",
        Activity::Copy => "copies",
        Activity::Wait => "waiting for the GPU",
        Activity::Memory => "allocations",
        Activity::Query => "queries",
        Activity::Setup => "set-up",
        Activity::Graphics => "OpenGL",
        Activity::Ranks => "waiting for other ranks",
        Activity::OtherCalls => "other calls",
    }
}

/// An enum's variant, as the JSON names it.
pub fn word(variant: impl serde::Serialize) -> Option<String> {
    Some(serde_json::to_value(variant).ok()?.as_str()?.into())
}
