//! Hooks a shared CUDA library by pointing its exported symbols at thunks.
//!
//! The dynamic linker then does the rest: lazy binding, `dlsym` with any handle, symbol versions
//! and `RTLD_DEEPBIND` all find the thunk exactly when they would have found the function. The
//! shim exports no CUDA symbol, so a probe for CUDA gets the true answer.

use super::elf::{Export, Module};
use crate::hooks::HookTable;
use cuwhy_format::api::{Layer, Symbol};
use std::ops::Range;

fn parse(name: &[u8]) -> Option<Symbol<'_>> {
    Symbol::parse(str::from_utf8(name).ok()?)
}

/// Returns the address of a value that it changed, or why some functions stay unseen.
pub fn exports(
    module: &Module,
    layer: Layer,
    hooks: &mut HookTable,
) -> Result<usize, &'static str> {
    let mut changes = Vec::new();
    for Export { name, address, value } in module.exports() {
        if let Some(symbol) = parse(name).filter(|symbol| symbol.layer == layer) {
            let thunk =
                hooks.wrap(symbol, address, module.base()).ok_or("too many CUDA libraries")?;
            changes.push((value, thunk.wrapping_sub(module.base())));
        }
    }
    let ((first, _), (last, _)) =
        changes.first().zip(changes.last()).ok_or("it has no CUDA function")?;
    let write = || {
        for (place, value) in &changes {
            // SAFETY: the place is a symbol's value, and it is writable now.
            unsafe { place.write_volatile(*value) };
        }
    };
    module.with_writable(first.addr()..last.addr() + 8, write).ok_or("its symbols are sealed")?;
    Ok(first.addr())
}

/// Mends the pointers that were bound to a library before its symbols were changed.
pub fn bindings(module: &Module, library: Range<usize>, hooks: &mut HookTable) {
    for (name, place) in module.bindings(library) {
        // SAFETY: `bindings` has read it.
        let real = unsafe { place.read() };
        if let Some(thunk) = parse(name).and_then(|symbol| hooks.existing(symbol, real)) {
            module.replace(place, thunk);
        }
    }
}
