//! Names from the traced program, made fit to show.

pub mod demangle;
mod plain;

pub use plain::{cut, plain};

/// The path may be one of the other system's.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
