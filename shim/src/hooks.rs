//! The table of wrapped functions. Each hook has a thunk, whose address stands in for the real
//! function's, and is keyed by that real address: one name can have several.

use crate::cpu::thunks;
use cuwhy_format::api::{
    self, ATTRIBUTE_CELLS, FUNCTIONS, FunctionId, Kind, Layer, MOST_STACK_WORDS, Symbol, Variant,
};
use cuwhy_format::definition::{self, Definition};
use cuwhy_format::layout::MOST_FUNCTIONS;
use rustc_hash::FxHashMap;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

/// The first hooks have thunks that count a trivial query without entering Rust.
pub const QUERY_HOOKS: usize = 512;
/// Enough for the driver and some fifteen runtimes.
pub const HOOKS: usize = 8192;
const LATER_ARGUMENTS: u8 = 4;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Hook {
    pub real: usize,
    /// A sampled call is counted in cell `cell + (second argument & cell_mask)`.
    pub cell: u16,
    pub cell_mask: u16,
    pub function: FunctionId,
    pub is_sampled: bool,
    pub per_thread: bool,
    pub kind: Kind,
    pub layer: Layer,
    pub stack_words: u8,
    /// How many more it may take: all, if it is not known, and a few in a later runtime, which
    /// can add arguments to a function and keep its name.
    pub spare_words: u8,
    /// `None` when the signature is not known, and no argument may be decoded.
    pub variant: Option<&'static Variant>,
}

#[repr(transparent)]
pub struct Hooks(UnsafeCell<[MaybeUninit<Hook>; HOOKS]>);

// SAFETY: an entry is written under the cold lock, before its thunk's address is given out.
unsafe impl Sync for Hooks {}

pub static TABLE: Hooks = Hooks(UnsafeCell::new([MaybeUninit::zeroed(); HOOKS]));

fn entry(index: usize) -> *mut Hook {
    assert!(index < HOOKS);
    TABLE.0.get().cast::<Hook>().wrapping_add(index)
}

/// The real function behind a thunk's address.
pub fn behind(thunk: usize) -> Option<usize> {
    // SAFETY: in bounds; an entry that is not in use reads as zero.
    let real = unsafe { (*entry(thunks::index_of(thunk)?)).real };
    (real != 0).then_some(real)
}

/// The load address of the module that a hook leads into.
pub type Owner = usize;

#[derive(Default)]
pub struct HookTable {
    by_target: FxHashMap<(usize, FunctionId), (usize, Owner)>,
    queries: Indices<0, QUERY_HOOKS>,
    others: Indices<QUERY_HOOKS, HOOKS>,
    /// Functions that are newer than the table. They are numbered after it.
    unknown: Vec<String>,
    /// Their definitions, until the caller takes them for the trace.
    pub new_definitions: Vec<Definition>,
}

#[derive(Default)]
struct Indices<const START: usize, const END: usize> {
    handed_out: usize,
    free: Vec<usize>,
}

impl<const START: usize, const END: usize> Indices<START, END> {
    fn take(&mut self) -> Option<usize> {
        self.free.pop().or_else(|| {
            let index = Some(START + self.handed_out).filter(|index| *index < END)?;
            self.handed_out += 1;
            Some(index)
        })
    }
}

impl HookTable {
    /// The thunk for `real`, made on first sight. `None` when a table is full.
    pub fn wrap(&mut self, symbol: Symbol, real: usize, owner: Owner) -> Option<usize> {
        if thunks::index_of(real).is_some() {
            return Some(real);
        }
        let function = self.function_id(symbol)?;
        if let Some((index, _)) = self.by_target.get(&(real, function)) {
            return Some(thunks::address(*index));
        }
        let hook = describe(symbol, function, real);
        let is_known = symbol.layer != Layer::Driver || hook.variant.is_some();
        let is_query =
            hook.is_sampled && hook.stack_words == 0 && is_known && hook.kind != Kind::SetContext;
        let index =
            is_query.then(|| self.queries.take()).flatten().or_else(|| self.others.take())?;
        // SAFETY: in bounds, and no code can reach this entry before we return its thunk.
        unsafe { entry(index).write(hook) };
        self.by_target.insert((real, function), (index, owner));
        Some(thunks::address(index))
    }

    pub fn existing(&mut self, symbol: Symbol, real: usize) -> Option<usize> {
        let function = self.function_id(symbol)?;
        Some(thunks::address(self.by_target.get(&(real, function))?.0))
    }

    /// Frees the hooks of a module that has been unloaded.
    pub fn release(&mut self, module: Owner) {
        for (_, (index, _)) in self.by_target.extract_if(|_, (_, owner)| *owner == module) {
            if index < QUERY_HOOKS { &mut self.queries.free } else { &mut self.others.free }
                .push(index);
        }
    }

    fn function_id(&mut self, symbol: Symbol) -> Option<FunctionId> {
        if let Some(known) = api::find(symbol.name) {
            return Some(known);
        }
        let position = self.unknown.iter().position(|name| name == symbol.name);
        let id = FUNCTIONS.len() + position.unwrap_or(self.unknown.len());
        if id >= MOST_FUNCTIONS {
            return None;
        }
        if position.is_none() {
            self.unknown.push(symbol.name.into());
            let name = definition::text(symbol.name.as_bytes());
            let function =
                definition::Function { name, layer: symbol.layer, kind: Kind::Other, cell: None };
            self.new_definitions.push(Definition::Function(id as FunctionId, function));
        }
        Some(id as FunctionId)
    }
}

fn describe(symbol: Symbol, function: FunctionId, real: usize) -> Hook {
    let known = FUNCTIONS.get(usize::from(function));
    let kind = known.map_or(Kind::Other, |known| known.kind);
    let variant = known.and_then(|known| known.variants.get(symbol.revision.checked_sub(1)?));
    let cell = known.and_then(|known| known.cell);
    Hook {
        real,
        cell: cell.unwrap_or(0),
        cell_mask: if kind == Kind::Attribute { ATTRIBUTE_CELLS as u16 - 1 } else { 0 },
        function,
        is_sampled: cell.is_some(),
        per_thread: symbol.per_thread,
        kind,
        layer: symbol.layer,
        stack_words: known.map_or(0, |known| known.stack_words),
        spare_words: match (known, variant, symbol.layer) {
            (_, Some(_), _) => 0,
            (Some(_), _, Layer::Runtime) => LATER_ARGUMENTS,
            _ => MOST_STACK_WORDS as u8,
        },
        variant,
    }
}
