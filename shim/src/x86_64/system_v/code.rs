//! Puts machine code together for the address that it will run at.

use std::ops::Range;

pub const EQUAL: u8 = 0x4;
pub const NOT_EQUAL: u8 = 0x5;
pub const NEGATIVE: u8 = 0x8;

pub struct Code {
    start: usize,
    pub bytes: Vec<u8>,
}

/// A conditional jump that has yet to get its target: the place of its distance.
#[must_use]
pub struct Branch(Range<usize>);

impl Code {
    pub fn new(start: usize) -> Self {
        Self { start, bytes: Vec::new() }
    }

    pub fn here(&self) -> u64 {
        (self.start + self.bytes.len()) as u64
    }

    pub fn emit(&mut self, opcode: &[u8], operand: &[u8]) {
        self.bytes.extend(opcode.iter().chain(operand));
    }

    /// `None`, and no code, if the target is too far.
    fn relative(&mut self, opcode: u8, target: u64) -> Option<()> {
        let distance = i32::try_from(target.wrapping_sub(self.here() + 5) as i64).ok()?;
        self.emit(&[opcode], &distance.to_le_bytes());
        Some(())
    }

    pub fn near_call(&mut self, target: u64) -> Option<()> {
        self.relative(0xe8, target)
    }

    pub fn near_jump(&mut self, target: u64) -> Option<()> {
        self.relative(0xe9, target)
    }

    pub fn load_r11(&mut self, value: u64) {
        self.emit(&[0x49, 0xbb], &value.to_le_bytes());
    }

    /// It overwrites r11, which holds no argument and no result.
    pub fn far_jump(&mut self, target: u64) {
        self.load_r11(target);
        self.emit(&[0x41, 0xff, 0xe3], &[]); // jmp r11
    }

    /// For a target within 127 bytes.
    pub fn short_branch(&mut self, condition: u8) -> Branch {
        self.emit(&[0x70 | condition], &[0]);
        Branch(self.bytes.len() - 1..self.bytes.len())
    }

    pub fn long_branch(&mut self, condition: u8) -> Branch {
        self.emit(&[0x0f, 0x80 | condition], &[0; 4]);
        Branch(self.bytes.len() - 4..self.bytes.len())
    }

    /// Makes the branch lead here.
    pub fn land(&mut self, Branch(place): Branch) {
        let distance = (self.bytes.len() - place.end).to_le_bytes();
        self.bytes[place.clone()].copy_from_slice(&distance[..place.len()]);
    }
}
