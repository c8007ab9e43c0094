//! The machine code that counts a trivial query without entering Rust or reading a clock.
//!
//! A framework makes thousands of these in a step, each with cold caches, so what counts is the
//! number of cache lines and unpredictable branches. The usual path is one line of code, written
//! next to the real function so that it can be called directly, and touches three lines of data.
//!
//! Where a driver's function is only a wrapper, the counter does the wrapper's work in its place.
//! A successful call then takes no more branches than it does without the shim.

use super::tls;
use crate::call::query_failed;
use crate::hooks::Hook;
use crate::{os, settings};
use cuwhy_format::api::Layer;
use cuwhy_format::layout::Cell;
use cuwhy_scan::wrapper::{WRAPPER_BYTES, Wrapper};

#[repr(C, align(64))]
pub struct Counter([u8; 128]);

struct Code {
    start: usize,
    bytes: Vec<u8>,
}

impl Code {
    fn emit(&mut self, opcode: &[u8], operand: &[u8]) {
        self.bytes.extend(opcode.iter().chain(operand));
    }

    /// An instruction that names `target` by its distance. `None`, and no code, if that is too far.
    fn relative(&mut self, opcode: &[u8], target: u64, constant: &[u8]) -> Option<()> {
        let end = self.start + self.bytes.len() + opcode.len() + 4 + constant.len();
        let distance = i32::try_from(target.wrapping_sub(end as u64) as i64).ok()?;
        self.emit(opcode, &distance.to_le_bytes());
        self.emit(constant, &[]);
        Some(())
    }

    /// A short conditional jump, whose target `land` sets.
    fn branch(&mut self, opcode: u8) -> usize {
        self.emit(&[opcode], &[0]);
        self.bytes.len()
    }

    fn land(&mut self, branch: usize) {
        self.bytes[branch - 1] = (self.bytes.len() - branch) as u8;
    }

    fn far_jump(&mut self, target: usize) {
        self.emit(&[0x48, 0xb8], &target.to_le_bytes()); // mov rax, target
        self.emit(&[0xff, 0xe0], &[]); // jmp rax
    }
}

fn wrapper(hook: &Hook) -> Option<Wrapper> {
    (hook.layer == Layer::Driver && settings::get()?.patch).then_some(())?;
    let words = [hook.real, hook.real + WRAPPER_BYTES - size_of::<u64>()];
    words.into_iter().all(os::memory::is_readable).then_some(())?;
    // SAFETY: as checked.
    let code =
        unsafe { std::ptr::with_exposed_provenance::<[u8; WRAPPER_BYTES]>(hook.real).read() };
    Wrapper::parse(hook.real as u64, &code)
}

impl Counter {
    /// `timed` takes the calls that are to be sampled. `mask` is the address of a word that is all
    /// ones while the threads' cells may be used.
    pub fn write(&mut self, hook: &'static Hook, timed: usize, mask: usize) -> Option<usize> {
        let start = self.0.as_ptr().addr();
        let assemble = |wrapper| assemble(start, hook, wrapper, timed, mask);
        let code = assemble(wrapper(hook)).or_else(|| assemble(None))?;
        self.0.get_mut(..code.len())?.copy_from_slice(&code);
        Some(start)
    }
}

/// `None` if the wrapper is too far away.
fn assemble(
    start: usize,
    hook: &'static Hook,
    wrapper: Option<Wrapper>,
    timed: usize,
    mask: usize,
) -> Option<Vec<u8>> {
    let cells = tls::cells_offset().to_le_bytes();
    let cell = (u32::from(hook.cell) * size_of::<[Cell; 2]>() as u32).to_le_bytes();
    // Nothing is ever nested in a driver call.
    let marks_nesting = hook.layer != Layer::Driver;
    let mut code = Code { start, bytes: Vec::new() };
    let mut to_timed = Vec::new();

    if let Some(Wrapper { flag, ended, .. }) = wrapper {
        code.relative(&[0x81, 0x3d], flag, &ended.to_le_bytes())?; // cmp dword [flag], ended
        to_timed.push(code.branch(0x74)); // je
    }
    code.emit(&[0x48, 0xa1], &mask.to_le_bytes()); // mov rax, [mask]
    code.emit(&[0x64, 0x48, 0x23, 0x04, 0x25], &cells); // and rax, fs:[cells]
    to_timed.push(code.branch(0x74)); // jz
    if hook.cell_mask == 0 {
        code.emit(&[0x66, 0xff, 0x88], &cell); // dec word [rax + cell]
    } else {
        code.emit(&[0x44, 0x0f, 0xb6, 0xde], &[]); // movzx r11d, sil
        code.emit(&[0x45, 0x01, 0xdb], &[]); // add r11d, r11d
        code.emit(&[0x66, 0x42, 0xff, 0x8c, 0xd8], &cell); // dec word [rax + r11 * 8 + cell]
    }
    to_timed.push(code.branch(0x78)); // js
    code.emit(&[0x50], &[]); // push rax
    if marks_nesting {
        // A whole word, so that the nested call's load is served from this store.
        code.emit(&[0x0c], &[size_of::<Cell>() as u8]); // or al, NESTED
        code.emit(&[0x64, 0x48, 0x89, 0x04, 0x25], &cells); // mov fs:[cells], rax
    }
    if let Some(Wrapper { pointer, .. }) = wrapper {
        code.relative(&[0xff, 0x15], pointer, &[])?; // call [pointer]
    } else if code.relative(&[0xe8], hook.real as u64, &[]).is_none() {
        code.emit(&[0x48, 0xb8], &hook.real.to_le_bytes()); // mov rax, real
        code.emit(&[0xff, 0xd0], &[]); // call rax
    }
    if marks_nesting {
        code.emit(&[0x64, 0x8f, 0x04, 0x25], &cells); // pop qword fs:[cells]
    } else {
        code.emit(&[0x59], &[]); // pop rcx
    }
    code.emit(&[0x85, 0xc0], &[]); // test eax, eax
    let has_failed = code.branch(0x75); // jnz
    code.emit(&[0xc3], &[]); // ret

    to_timed.into_iter().for_each(|branch| code.land(branch));
    code.far_jump(timed);

    let rest_of_wrapper = (start + code.bytes.len()) as u64;
    if let Some(Wrapper { prologue, after_call, .. }) = wrapper {
        code.emit(prologue, &[]);
        code.relative(&[0xe9], after_call, &[])?; // jmp after_call
    }
    code.land(has_failed);
    if wrapper.is_some() {
        code.emit(&[0x50], &[]); // push rax
        code.relative(&[0xe8], rest_of_wrapper, &[])?; // call rest_of_wrapper
        code.emit(&[0x59], &[]); // pop rcx
    }
    code.emit(&[0x48, 0xbf], &std::ptr::from_ref(hook).expose_provenance().to_le_bytes()); // mov rdi, hook
    code.emit(&[0x89, 0xc6], &[]); // mov esi, eax
    code.emit(&[0x48, 0x8b, 0x14, 0x24], &[]); // mov rdx, [rsp]
    code.far_jump((query_failed as *const ()).addr());
    Some(code.bytes)
}
