//! Decodes the few x86-64 instructions that the runtime's entry points are made of.

const STACK_POINTER: u8 = 4;

/// Distances count from the instruction's end. Nothing else depends on where it is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Instruction {
    Push,
    Pop,
    /// Takes that many bytes of the stack, or gives them back.
    Reserve(i32),
    Release(i32),
    MoveRegister,
    /// Any other move or test. None of them sets the stack pointer.
    Plain,
    Call(i32),
    Jump(i32),
    /// With the condition, as the low four bits of the opcode have it.
    Branch(u8, i32),
    Return,
}

/// The first instruction and its length, if it is whole and known.
pub(crate) fn decode(code: &[u8]) -> Option<(Instruction, usize)> {
    use Instruction::*;
    let long = |at: usize| Some(i32::from_le_bytes(*code.get(at..)?.first_chunk()?));
    let short = |byte: u8| i32::from(byte as i8);
    let found = match *code {
        [0xc3, ..] => (Return, 1),
        [0xe8, ..] => (Call(long(1)?), 5),
        [0xe9, ..] => (Jump(long(1)?), 5),
        [0xeb, distance, ..] => (Jump(short(distance)), 2),
        [opcode @ 0x70..=0x7f, distance, ..] => (Branch(opcode & 15, short(distance)), 2),
        [0x0f, opcode @ 0x80..=0x8f, ..] => (Branch(opcode & 15, long(2)?), 6),
        [0x48, 0x83, 0xec, bytes, ..] => (Reserve(short(bytes)), 4), // sub rsp
        [0x48, 0x81, 0xec, ..] => (Reserve(long(3)?), 7),
        [0x48, 0x83, 0xc4, bytes, ..] => (Release(short(bytes)), 4), // add rsp
        [0x48, 0x81, 0xc4, ..] => (Release(long(3)?), 7),
        [prefix @ 0x40..=0x4f, ref rest @ ..] => {
            with_registers(prefix, rest).map(|(instruction, length)| (instruction, length + 1))?
        }
        _ => with_registers(0, code)?,
    };
    (found.1 <= code.len()).then_some(found)
}

/// For what follows a REX prefix, which is 0 if there is none.
fn with_registers(prefix: u8, code: &[u8]) -> Option<(Instruction, usize)> {
    use Instruction::*;
    let (is_wide, high_register, high_base) =
        (prefix & 8 != 0, (prefix & 4) << 1, (prefix & 1) << 3);
    let (&opcode, rest) = code.split_first()?;
    let is_ordinary = opcode & 7 | high_base != STACK_POINTER;
    let constant_bytes = match opcode {
        0x50..=0x57 if is_ordinary => return Some((Push, 1)),
        0x58..=0x5f if is_ordinary => return Some((Pop, 1)),
        0xb8..=0xbf if is_ordinary && !is_wide => return Some((Plain, 5)), // mov r, constant
        0x85 | 0x89 | 0x8b => 0,                                           // test; mov
        0xc7 => 4,
        _ => return None,
    };
    let operands = *rest.first()?;
    let (mode, register, base) = (operands >> 6, operands >> 3 & 7, operands & 7);
    let has_index = mode != 3 && base == 4;
    let has_no_base = mode == 0 && 5 == if has_index { rest.get(1)? & 7 } else { base };
    let sets_stack_pointer = match opcode {
        0x8b => register | high_register == STACK_POINTER,
        _ => mode == 3 && base | high_base == STACK_POINTER,
    };
    if has_no_base || sets_stack_pointer || opcode == 0xc7 && register != 0 {
        return None;
    }
    let length = 2 + usize::from(has_index) + [0, 1, 4, 0][usize::from(mode)] + constant_bytes;
    Some((if opcode == 0x89 && mode == 3 { MoveRegister } else { Plain }, length))
}
