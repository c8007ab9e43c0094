//! The machine code that counts a trivial query without entering Rust or reading a clock.
//!
//! A framework makes thousands of these in a step, each with cold caches, so what counts is the
//! number of cache lines and unpredictable branches. The usual path is one line of code, written
//! next to the real function so that it can be called directly, and touches three lines of data.

use super::tls;
use crate::call::query_failed;
use crate::hooks::Hook;
use cuwhy_format::api::Layer;
use cuwhy_format::layout::Cell;

#[repr(C, align(64))]
pub struct Counter([u8; 128]);

/// Where the real function's address is kept, for when it is too far to call directly.
const REAL_AT: usize = 120;

struct Code(Vec<u8>);

impl Code {
    fn emit(&mut self, opcode: &[u8], operand: &[u8]) {
        self.0.extend(opcode.iter().chain(operand));
    }

    /// A short conditional jump, whose target `land` sets.
    fn branch(&mut self, opcode: u8) -> usize {
        self.emit(&[opcode], &[0]);
        self.0.len()
    }

    fn land(&mut self, branch: usize) {
        self.0[branch - 1] = (self.0.len() - branch) as u8;
    }

    fn far_jump(&mut self, target: usize) {
        self.emit(&[0xff, 0x25, 0, 0, 0, 0], &target.to_le_bytes());
    }
}

impl Counter {
    /// `timed` takes the calls that are to be sampled. `mask` is the address of a word that is all
    /// ones while the threads' cells may be used.
    pub fn write(&mut self, hook: &'static Hook, timed: usize, mask: usize) -> Option<usize> {
        let start = self.0.as_ptr().addr();
        let cells = tls::cells_offset().to_le_bytes();
        let cell = (u32::from(hook.cell) * size_of::<[Cell; 2]>() as u32).to_le_bytes();
        // Nothing is ever nested in a driver call.
        let marks_nesting = hook.layer != Layer::Driver;
        let mut code = Code(Vec::new());

        code.emit(&[0x48, 0xa1], &mask.to_le_bytes()); // mov rax, [mask]
        code.emit(&[0x64, 0x48, 0x23, 0x04, 0x25], &cells); // and rax, fs:[cells]
        let no_cells = code.branch(0x74); // jz
        if hook.cell_mask == 0 {
            code.emit(&[0x66, 0xff, 0x88], &cell); // dec word [rax + cell]
        } else {
            code.emit(&[0x44, 0x0f, 0xb6, 0xde], &[]); // movzx r11d, sil
            code.emit(&[0x45, 0x01, 0xdb], &[]); // add r11d, r11d
            code.emit(&[0x66, 0x42, 0xff, 0x8c, 0xd8], &cell); // dec word [rax + r11 * 8 + cell]
        }
        let is_due = code.branch(0x78); // js
        code.emit(&[0x50], &[]); // push rax
        if marks_nesting {
            // A whole word, so that the nested call's load is served from this store.
            code.emit(&[0x0c], &[size_of::<Cell>() as u8]); // or al, NESTED
            code.emit(&[0x64, 0x48, 0x89, 0x04, 0x25], &cells); // mov fs:[cells], rax
        }
        match i32::try_from(hook.real as i64 - (start + code.0.len() + 5) as i64) {
            Ok(distance) => code.emit(&[0xe8], &distance.to_le_bytes()), // call real
            Err(_) => {
                let distance = (REAL_AT - code.0.len() - 6) as i32;
                code.emit(&[0xff, 0x15], &distance.to_le_bytes()); // call [real]
            }
        }
        if marks_nesting {
            code.emit(&[0x64, 0x8f, 0x04, 0x25], &cells); // pop qword fs:[cells]
        } else {
            code.emit(&[0x59], &[]); // pop rcx
        }
        code.emit(&[0x85, 0xc0], &[]); // test eax, eax
        let has_failed = code.branch(0x75); // jnz
        code.emit(&[0xc3], &[]); // ret

        code.land(no_cells);
        code.land(is_due);
        code.far_jump(timed);

        code.land(has_failed);
        code.emit(&[0x48, 0xbf], &std::ptr::from_ref(hook).expose_provenance().to_le_bytes()); // mov rdi, hook
        code.emit(&[0x89, 0xc6], &[]); // mov esi, eax
        code.emit(&[0x48, 0x8b, 0x14, 0x24], &[]); // mov rdx, [rsp]
        code.far_jump((query_failed as *const ()).addr());

        self.0[..REAL_AT].get_mut(..code.0.len())?.copy_from_slice(&code.0);
        self.0[REAL_AT..].copy_from_slice(&hook.real.to_le_bytes());
        Some(start)
    }
}
