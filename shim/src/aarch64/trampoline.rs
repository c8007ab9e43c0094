//! The machine code that diverts a function from its first instruction.

use cuwhy_scan::aarch64::is_movable;

/// How far from a module its trampolines may be. A branch reaches 128 MiB, which leaves room
/// for the module's own code.
pub const REACH: usize = 96 << 20;
/// How much of the function is looked at.
pub const PROLOGUE_BYTES: usize = 4;
/// `ldr x16, . + 8` and `br x16`.
const FAR_JUMP: [u32; 2] = [0x5800_0050, 0xd61f_0200];

/// The patched function branches to the hook, through `to_hook` if it is far. The hook calls
/// `original`, which runs the displaced instruction and branches back to the rest.
#[repr(C)]
pub struct Trampoline {
    to_hook: [u32; 2],
    hook: usize,
    original: [u32; 2],
}

fn branch(from: usize, to: usize) -> Option<u32> {
    let words = (to as i64 - from as i64) / 4;
    (-1 << 25..1 << 25).contains(&words).then_some(0x1400_0000 | words as u32 & 0x03ff_ffff)
}

impl Trampoline {
    /// Fills the trampoline, and returns what to write over the start of the function. `wrap` turns
    /// an address that behaves as the function did into the hook's.
    pub fn prepare(
        &mut self,
        function: usize,
        prologue: &[u8; PROLOGUE_BYTES],
        wrap: impl FnOnce(usize) -> Option<usize>,
    ) -> Option<[u8; 4]> {
        let first = Some(u32::from_le_bytes(*prologue)).filter(|first| is_movable(*first))?;
        let original = self.original.as_ptr().addr();
        let by_trampoline = branch(function, self.to_hook.as_ptr().addr())?;
        self.original = [first, branch(original + 4, function + 4)?];
        (self.to_hook, self.hook) = (FAR_JUMP, wrap(original)?);
        Some(branch(function, self.hook).unwrap_or(by_trampoline).to_le_bytes())
    }
}
