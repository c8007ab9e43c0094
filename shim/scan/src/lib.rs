//! Reads the binaries that a traced program is made of. Every input is untrusted.

#![forbid(unsafe_code)]

pub mod aarch64;
pub mod image;
mod instruction;
pub mod route;
pub mod runtime;
pub mod wrapper;
pub mod x86_64;
