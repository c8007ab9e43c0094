//! Hooks a CUDA library by pointing its export table at thunks.
//!
//! The loader then does the rest: imports, delayed imports and `GetProcAddress` all find the thunk
//! exactly when they would have found the function, whichever path the library was loaded by.

use super::memory::{Nearby, with_writable};
use super::module::Module;
use crate::cpu::far_jump;
use crate::hooks::HookTable;
use crate::loader::hookable;
use cuwhy_format::api::Layer;
use rustc_hash::FxHashMap;

/// An export is a 32-bit offset from its module, so each leads to a jump that is this near.
const REACH: usize = 1 << 30;

/// What hooking a module leaves behind.
pub struct Hooked {
    /// Each function, and the address that is exported for it.
    pub stand_ins: Vec<(usize, usize)>,
    _jumps: Nearby,
}

pub fn exports(
    module: &Module,
    layer: Layer,
    hooks: &mut HookTable,
) -> Result<Hooked, &'static str> {
    let functions: Vec<_> = hookable(module, layer).collect();
    let places = || functions.iter().map(|(_, export)| export.value.addr());
    let (first, last) = places().min().zip(places().max()).ok_or("it has no CUDA function")?;
    let wrap = |(symbol, export): &(_, super::module::Export)| {
        hooks.wrap(*symbol, export.address, module.base(), &mut Default::default()).map(far_jump)
    };
    let code: Vec<_> = functions
        .iter()
        .map(wrap)
        .collect::<Option<_>>()
        .ok_or("too many CUDA libraries are loaded")?;
    let jumps = Nearby::holding(code.as_flattened(), module.span().end, REACH)
        .ok_or("there is no memory for code near it")?;
    let mut stand_ins = Vec::new();
    let write = || {
        for ((symbol, export), jump) in
            functions.iter().zip((jumps.start()..).step_by(size_of_val(&code[0])))
        {
            let stand_in = hooks.give_out_as(*symbol, export.address, jump).unwrap_or(jump);
            // SAFETY: the place is in the export table, which is writable now.
            unsafe { export.value.write_volatile((stand_in - module.base()) as u32) };
            stand_ins.push((export.address, stand_in));
        }
    };
    // SAFETY: the export table is in one section.
    unsafe { with_writable(first, last + 4 - first, write) }.ok_or("its exports are sealed")?;
    Ok(Hooked { stand_ins, _jumps: jumps })
}

/// Mends the imports that were bound before their functions were hooked. They are told by their
/// addresses, so it does not matter which library or API set they were named through.
pub fn imports(module: &Module, stand_ins: &FxHashMap<usize, usize>) {
    for place in module.imports().map(|import| import.place) {
        // SAFETY: the place is in the module's import table.
        unsafe {
            if let Some(stand_in) = stand_ins.get(&place.read_unaligned()) {
                with_writable(place.addr(), 8, || place.write_unaligned(*stand_in));
            }
        }
    }
}
