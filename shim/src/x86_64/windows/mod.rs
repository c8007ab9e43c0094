//! The Microsoft calling convention and PE, on x86-64.

pub mod thunks;
pub mod tls;

pub use crate::hooks::NoCounter as CounterLine;
pub use thunks::address as stand_in;

pub const HAS_EXPRESS: bool = false;
pub const SAVED_REGISTERS: usize = 0;
pub const HOME_WORDS: usize = 4;

/// Code that jumps to that address from anywhere.
pub fn far_jump(to: usize) -> [u8; 16] {
    (0xcccc << 112 | (to as u128) << 48 | 0x25ff_u128).to_le_bytes()
}
