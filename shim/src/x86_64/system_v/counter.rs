//! The machine code that counts a trivial query without entering Rust or reading a clock.
//!
//! A framework makes thousands of these in a step, each with cold caches, so what counts is the
//! number of cache lines and of branches. Where it can, the counter does the work of the exported
//! function in its place. A successful call then takes no more branches than it does without the shim.

use super::code::{Code, EQUAL, NEGATIVE, NOT_EQUAL};
use super::tls;
use crate::call::query_failed;
use crate::hooks::Hook;
use crate::{os, settings};
use cuwhy_format::api::Layer;
use cuwhy_format::layout::Cell;
use cuwhy_scan::route::{FUNCTION_BYTES, Route, Step};
use cuwhy_scan::wrapper::Wrapper;

/// One cache line. A counter takes as many as it needs.
#[repr(C, align(64))]
pub struct CounterLine([u8; 64]);

/// How a counter gets the query answered.
enum Way {
    Call,
    /// It makes the check and the call of a driver's wrapper, and enters that only with a failure.
    Wrapper(Wrapper),
    /// It holds a copy of the usual route through a runtime's function.
    Route(Route),
}

fn read<const BYTES: usize>(address: usize) -> Option<[u8; BYTES]> {
    let words = [address, address + BYTES - size_of::<u64>()];
    // SAFETY: it is less than a page, and both ends are readable.
    let read = || unsafe { std::ptr::with_exposed_provenance::<[u8; BYTES]>(address).read() };
    words.into_iter().all(os::memory::is_readable).then(read)
}

fn short_way(hook: &Hook) -> Option<Way> {
    let real = hook.real as u64;
    match hook.layer {
        _ if !settings::get()?.patch => None,
        Layer::Driver => Wrapper::parse(real, &read(hook.real)?).map(Way::Wrapper),
        _ if hook.is_frequent() => {
            let route = Route::find(real, &read::<FUNCTION_BYTES>(hook.real)?)?;
            // The copy has no unwind table, and so could not catch an exception.
            let is_plain = |step: &Step| match *step {
                Step::Call { from, .. } => os::stack::has_no_handler(from as usize),
                _ => true,
            };
            route.steps.iter().all(is_plain).then_some(Way::Route(route))
        }
        _ => None,
    }
}

impl CounterLine {
    /// Takes the first of the `blanks` for a counter, and returns its address. `timed` takes the
    /// calls that are to be sampled. `mask` is the address of a word that is all ones while the
    /// threads' cells may be used.
    pub fn write(
        blanks: &mut &mut [Self],
        hook: &'static Hook,
        timed: usize,
        mask: usize,
    ) -> Option<usize> {
        let start = blanks.first()?.0.as_ptr().addr();
        let assemble = |way| assemble(start, hook, &way, timed, mask);
        let code = short_way(hook).and_then(assemble).or_else(|| assemble(Way::Call))?;
        let pieces = code.chunks(size_of::<Self>());
        for (line, piece) in blanks.split_off_mut(..pieces.len())?.iter_mut().zip(pieces) {
            line.0[..piece.len()].copy_from_slice(piece);
        }
        Some(start)
    }
}

/// `None` if what that way names is too far away.
fn assemble(
    start: usize,
    hook: &'static Hook,
    way: &Way,
    timed: usize,
    mask: usize,
) -> Option<Vec<u8>> {
    let cells = tls::cells_offset().to_le_bytes();
    let cell = (u32::from(hook.cell) * size_of::<[Cell; 2]>() as u32).to_le_bytes();
    // Nothing is ever nested in a driver call.
    let marks_nesting = hook.layer != Layer::Driver;
    let mut code = Code::new(start);
    let past_query =
        if matches!(way, Way::Route(_)) { Code::long_branch } else { Code::short_branch };
    let (mut to_timed, mut exits) = (Vec::new(), Vec::new());

    if let Way::Wrapper(wrapper) = way {
        code.load_r11(wrapper.flag);
        code.emit(&[0x41, 0x81, 0x3b], &wrapper.ended.to_le_bytes()); // cmp dword [r11], ended
        to_timed.push(past_query(&mut code, EQUAL));
    }
    code.emit(&[0x48, 0xa1], &mask.to_le_bytes()); // mov rax, [mask]
    code.emit(&[0x64, 0x48, 0x23, 0x04, 0x25], &cells); // and rax, fs:[cells]
    to_timed.push(past_query(&mut code, EQUAL));
    if let (0, [near @ ..0x80, 0, 0, 0]) = (hook.cell_mask, cell) {
        code.emit(&[0x66, 0xff, 0x48], &[near]); // dec word [rax + cell]
    } else if hook.cell_mask == 0 {
        code.emit(&[0x66, 0xff, 0x88], &cell); // the same, further on
    } else {
        code.emit(&[0x44, 0x0f, 0xb6, 0xd6], &[]); // movzx r10d, sil
        code.emit(&[0x45, 0x01, 0xd2], &[]); // add r10d, r10d
        code.emit(&[0x66, 0x42, 0xff, 0x8c, 0xd0], &cell); // dec word [rax + r10 * 8 + cell]
    }
    to_timed.push(past_query(&mut code, NEGATIVE));
    code.emit(&[0x50], &[]); // push rax
    if marks_nesting {
        // A whole word, so that the nested call's load is served from this store.
        code.emit(&[0x0c], &[size_of::<Cell>() as u8]); // or al, NESTED
        code.emit(&[0x64, 0x48, 0x89, 0x04, 0x25], &cells); // mov fs:[cells], rax
    }
    match way {
        Way::Call if code.near_call(hook.real as u64).is_some() => {}
        Way::Call => {
            code.load_r11(hook.real as u64);
            code.emit(&[0x41, 0xff, 0xd3], &[]); // call r11
        }
        Way::Wrapper(wrapper) => {
            let offset = i32::try_from(wrapper.pointer.wrapping_sub(wrapper.flag) as i64).ok()?;
            code.emit(&[0x41, 0xff, 0x93], &offset.to_le_bytes()); // call [r11 + offset]
        }
        Way::Route(route) => {
            // The function finds its caller's address where it expects it.
            code.emit(&[0xff, 0x74, 0x24, 0x08], &[]); // push qword [rsp + 8]
            for step in &route.steps {
                match *step {
                    Step::Code(ref bytes) => code.emit(bytes, &[]),
                    Step::Call { to, .. } => code.near_call(to)?,
                    Step::Exit { condition, to } => {
                        exits.push((code.long_branch(condition), to, route.frame_bytes));
                    }
                }
            }
            code.emit(&[0x59], &[]); // pop rcx
        }
    }
    let answered = code.here();
    if marks_nesting {
        code.emit(&[0x64, 0x8f, 0x04, 0x25], &cells); // pop qword fs:[cells]
    } else {
        code.emit(&[0x59], &[]); // pop rcx
    }
    code.emit(&[0x85, 0xc0], &[]); // test eax, eax
    let has_failed = code.short_branch(NOT_EQUAL);
    code.emit(&[0xc3], &[]); // ret

    to_timed.into_iter().for_each(|branch| code.land(branch));
    code.far_jump(timed as u64);

    if let Way::Wrapper(wrapper) = way {
        let rest_of_wrapper = code.here();
        code.emit(wrapper.prologue, &[]);
        code.far_jump(wrapper.after_call);
        code.land(has_failed);
        code.emit(&[0x50], &[]); // push rax
        code.near_call(rest_of_wrapper)?;
        code.emit(&[0x59], &[]); // pop rcx
    } else {
        code.land(has_failed);
    }
    code.emit(&[0x48, 0xbf], &std::ptr::from_ref(hook).expose_provenance().to_le_bytes()); // mov rdi, hook
    code.emit(&[0x89, 0xc6], &[]); // mov esi, eax
    code.emit(&[0x48, 0x8b, 0x14, 0x24], &[]); // mov rdx, [rsp]
    code.far_jump((query_failed as *const ()).addr() as u64);

    // The original is entered with a real call, because a shadow stack checks its return.
    for (branch, to, frame_bytes) in exits {
        let rest_of_function = code.here();
        code.emit(&[0x8f, 0x84, 0x24], &frame_bytes.to_le_bytes()); // pop qword [rsp + frame_bytes]
        code.near_jump(to)?;
        code.land(branch);
        code.near_call(rest_of_function)?;
        code.near_jump(answered)?;
    }
    Some(code.bytes)
}
