//! Hooks a shared CUDA library by pointing its exported symbols at thunks.
//!
//! The dynamic linker then does the rest: lazy binding, `dlsym` with any handle, symbol versions
//! and `RTLD_DEEPBIND` all find the thunk exactly when they would have found the function. The
//! shim exports no CUDA symbol, so a probe for CUDA gets the true answer.

use super::counters::Counters;
use super::memory::Nearby;
use super::module::{Export, Module};
use crate::hooks::HookTable;
use crate::loader::hookable;
use cuwhy_format::api::{Layer, Symbol};
use std::ops::Range;

fn parse(name: &[u8]) -> Option<Symbol<'_>> {
    Symbol::parse(str::from_utf8(name).ok()?)
}

/// What hooking a module leaves behind.
pub struct Hooked {
    /// A place that was changed, and what it held before. If that is back, so is a fresh copy of
    /// the module, at the same address.
    pub witness: (usize, Option<[u8; 8]>),
    /// Code that has to live as long as the module.
    pub _code: (Counters, Option<Nearby>),
}

pub fn exports(
    module: &Module,
    layer: Layer,
    hooks: &mut HookTable,
) -> Result<Hooked, &'static str> {
    let mut counters = Counters::for_library(module.span(), layer);
    let changes: Option<Vec<_>> = counters.fill(|room| {
        let change = |(symbol, Export { address, value, .. })| {
            Some((
                value,
                hooks.wrap(symbol, address, module.base(), room)?.wrapping_sub(module.base()),
            ))
        };
        hookable(module, layer).map(change).collect()
    });
    let changes = changes.ok_or("too many CUDA libraries are loaded")?;
    let ((first, _), (last, _)) =
        changes.first().zip(changes.last()).ok_or("it has no CUDA function")?;
    let witness = (first.addr(), module.read(first.addr()));
    let write = || {
        for (place, value) in &changes {
            // SAFETY: the place is a symbol's value, and it is writable now.
            unsafe { place.write_volatile(*value) };
        }
    };
    module.with_writable(first.addr()..last.addr() + 8, write).ok_or("its symbols are sealed")?;
    Ok(Hooked { witness, _code: (counters, None) })
}

/// Mends the pointers that were bound to libraries before their symbols were changed.
pub fn bindings(module: &Module, libraries: &[Range<usize>], hooks: &mut HookTable) {
    for (name, place) in module.bindings(libraries) {
        // SAFETY: `bindings` has read it.
        let real = unsafe { place.read() };
        if let Some(thunk) = parse(name).and_then(|symbol| hooks.existing(symbol, real)) {
            module.replace(place, thunk);
        }
    }
}
