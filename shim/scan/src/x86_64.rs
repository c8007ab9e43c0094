//! Reads as much x86-64 code as finding and patching a runtime takes.

use crate::instruction::Instruction::{MoveRegister, Push, Reserve};
use crate::instruction::decode;

/// The length of `jmp rel32`.
pub const JUMP_BYTES: usize = 5;
const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// How many bytes of whole instructions a jump would displace, if all of them are known to do the
/// same at any address and the first is a push, which no loop comes back to.
pub fn movable_bytes(code: &[u8]) -> Option<usize> {
    let mut length = if code.starts_with(ENDBR64) { ENDBR64.len() } else { 0 };
    let mut has_pushed = false;
    while length < JUMP_BYTES || !has_pushed {
        let (instruction, bytes) = decode(&code[length..])?;
        has_pushed |= instruction == Push;
        (has_pushed && matches!(instruction, Push | MoveRegister | Reserve(_))).then_some(())?;
        length += bytes;
    }
    Some(length)
}

/// Where the 32-bit displacement at `offset` leads, counted from its own end.
pub(crate) fn relative_target(start: u64, code: &[u8], offset: usize) -> Option<u64> {
    let displacement = i32::from_le_bytes(*code.get(offset..)?.first_chunk()?);
    Some(start.wrapping_add(offset as u64 + 4).wrapping_add_signed(displacement.into()))
}

/// Visits the place and the result of each `lea r64, [rip + displacement]`, and of some lookalikes.
pub fn loaded_addresses(start: u64, code: &[u8], mut visit: impl FnMut(u64, u64)) {
    for opcode in memchr::memchr_iter(0x8d, code) {
        if let Some([0x48 | 0x4c, _, operands, ..]) = code.get(opcode.wrapping_sub(1)..)
            && operands & 0xc7 == 0x05
            && let Some(loaded) = relative_target(start, code, opcode + 2)
        {
            visit(start.wrapping_add(opcode as u64), loaded);
        }
    }
}

/// The targets of the direct calls, and of some lookalikes, in order.
pub fn callees(start: u64, code: &[u8]) -> Vec<u64> {
    let target = |opcode| relative_target(start, code, opcode + 1);
    memchr::memchr_iter(0xe8, code).filter_map(target).collect()
}

/// What a short function stores through its first argument.
pub fn stored_constant(code: [u8; 16]) -> Option<u32> {
    let store = memchr::memmem::find(&code, &[0xc7, 0x07])?; // mov dword [rdi], constant
    Some(u32::from_le_bytes(*code[store + 2..].first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::movable_bytes;

    #[test]
    fn the_runtimes_prologues_are_known() {
        assert_eq!(movable_bytes(&[0x55, 0x48, 0x89, 0xe5, 0x41, 0x57, 0x41, 0x56]), Some(6));
        assert_eq!(movable_bytes(&[0x41, 0x56, 0x41, 0x55, 0x41, 0x54, 0x55]), Some(6));
        assert_eq!(movable_bytes(&[0xf3, 0x0f, 0x1e, 0xfa, 0x55, 0x48]), Some(5));
    }

    #[test]
    fn anything_else_is_left_alone() {
        let tail_call = [0x55, 0x48, 0x89, 0xe5, 0x5d, 0xe9, 0, 0, 0, 0];
        let relative_load = [0x55, 0x48, 0x8d, 0x05, 0, 0, 0, 0];
        let already_patched = [0xe9, 0, 0, 0, 0, 0x57];
        for code in [&tail_call[..], &relative_load, &already_patched, &[0x55, 0x48, 0x89], &[]] {
            assert_eq!(movable_bytes(code), None, "{code:x?}");
        }
    }
}
