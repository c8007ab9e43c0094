//! The machine code that diverts a function from its first instruction.

use cuwhy_scan::x86_64::{JUMP_BYTES, movable_bytes};

/// How far from the function its trampoline may be, with a margin.
pub const REACH: usize = 1 << 30;
/// How much of the function is looked at.
pub const PROLOGUE_BYTES: usize = 16;
const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

/// The patched function jumps to the hook, through `to_hook` if it is far. The hook calls `original`, which runs the displaced
/// instructions and jumps back to the rest.
#[repr(C, align(64))]
pub struct Trampoline {
    to_hook: [u8; 16],
    original: [u8; PROLOGUE_BYTES + JUMP_BYTES],
}

fn jump(from: usize, to: usize) -> Option<[u8; JUMP_BYTES]> {
    let [a, b, c, d] = i32::try_from(to as i64 - (from + JUMP_BYTES) as i64).ok()?.to_le_bytes();
    Some([0xe9, a, b, c, d])
}

impl Trampoline {
    /// Fills the trampoline, and returns what to write over the start of the function. `wrap` turns
    /// an address that behaves as the function did into the hook's.
    pub fn prepare(
        &mut self,
        function: usize,
        prologue: &[u8; PROLOGUE_BYTES],
        wrap: impl FnOnce(usize) -> Option<usize>,
    ) -> Option<[u8; JUMP_BYTES]> {
        let moved = movable_bytes(prologue)?;
        let original = self.original.as_ptr().addr();
        let back = jump(original + moved, function + moved)?;
        let by_trampoline = jump(function, self.to_hook.as_ptr().addr())?;
        self.original[..moved].copy_from_slice(&prologue[..moved]);
        self.original[moved..][..JUMP_BYTES].copy_from_slice(&back);
        self.to_hook[..6].copy_from_slice(&FAR_JUMP);
        let hook = wrap(original)?;
        self.to_hook[6..14].copy_from_slice(&hook.to_le_bytes());
        Some(jump(function, hook).unwrap_or(by_trampoline))
    }
}
