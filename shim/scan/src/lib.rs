//! Reads the binaries that a traced program is made of. Every input is untrusted.

#![forbid(unsafe_code)]

pub mod image;
pub mod prologue;
pub mod runtime;
