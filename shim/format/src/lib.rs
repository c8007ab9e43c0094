//! What the shim writes and the command reads. `docs/trace-format.md` describes it in prose.

#![forbid(unsafe_code)]

pub mod api;
pub mod definition;
pub mod event;
pub mod histogram;
pub mod layout;
pub mod ledger;
pub mod libraries;
pub mod privacy;
pub mod row;
pub mod settings;
pub mod timing;
mod word;

pub use word::Word;
