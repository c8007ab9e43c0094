//! Recognises the wrapper that drivers since 575 put around each of their functions on x86-64.
//!
//! It refuses the call if a flag says that the driver has ended, calls through a pointer, and logs
//! a failure. On success it does nothing else.

use crate::x86_64::relative_target;

/// How much of a function is looked at.
pub const WRAPPER_BYTES: usize = 64;

/// Up to driver 590: push rbp; mov rbp, rsp; push r12; sub rsp, 8.
const SAVING_PROLOGUE: &[u8] = &[0x55, 0x48, 0x89, 0xe5, 0x41, 0x54, 0x48, 0x83, 0xec, 0x08];
/// mov eax, r12d; mov r12, [rbp - 8]; leave; ret
const SAVING_EPILOGUE: &[u8] = &[0x44, 0x89, 0xe0, 0x4c, 0x8b, 0x65, 0xf8, 0xc9, 0xc3];
/// Later, and after the look at the flag: push rbp; mov rbp, rsp; sub rsp, 16.
const PLAIN_PROLOGUE: &[u8] = &[0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x10];

pub struct Wrapper {
    /// The flag's address, and the value with which calls are refused.
    pub flag: u64,
    pub ended: u32,
    /// The address of the pointer to the function.
    pub pointer: u64,
    /// Code that makes the wrapper's frame, and where the wrapper goes on once it has the status.
    pub prologue: &'static [u8],
    pub after_call: u64,
}

impl Wrapper {
    /// `None` unless every instruction on the way to success is the expected one.
    pub fn parse(start: u64, code: &[u8; WRAPPER_BYTES]) -> Option<Self> {
        let is_saving = code.starts_with(SAVING_PROLOGUE);
        let check = if is_saving { SAVING_PROLOGUE.len() } else { 0 };
        // cmp dword [flag], ended
        let (ended, rest) = code[check..].strip_prefix(&[0x81, 0x3d])?[4..].split_first_chunk()?;
        let call = match rest {
            [0x0f, 0x84, _, _, _, _, rest @ ..] if is_saving => rest, // je
            [0x74, _, rest @ ..] if !is_saving => rest.strip_prefix(PLAIN_PROLOGUE)?,
            _ => return None,
        };
        let after = &call.strip_prefix(&[0xff, 0x15])?[4..]; // call [pointer]
        let returns_at_once = match after {
            // mov r12d, eax; test eax, eax; jz
            [0x41, 0x89, 0xc4, 0x85, 0xc0, 0x74, skip, rest @ ..] if is_saving => {
                rest.get(usize::from(*skip)..)?.starts_with(SAVING_EPILOGUE)
            }
            // test eax, eax; jnz; leave; ret
            [0x85, 0xc0, 0x75, _, 0xc9, 0xc3, ..] => !is_saving,
            _ => false,
        };
        let after_call = WRAPPER_BYTES - after.len();
        returns_at_once.then_some(Self {
            // The constant comes between the displacement and the instruction's end.
            flag: relative_target(start, code, check + 2)?.wrapping_add(4),
            ended: u32::from_le_bytes(*ended),
            pointer: relative_target(start, code, after_call - 4)?,
            prologue: if is_saving { SAVING_PROLOGUE } else { PLAIN_PROLOGUE },
            after_call: start.wrapping_add(after_call as u64),
        })
    }
}
