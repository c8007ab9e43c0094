//! The table of wrapped functions. Each hook has a thunk, whose address stands in for the real
//! function's, and is keyed by that real address: one name can have several.

use crate::call::express::{self, BANK_HOOKS, BANKS};
use crate::cpu::{self, CounterLine, thunks};
use crate::live;
use cuwhy_format::api::{
    self, ATTRIBUTE_CELLS, FREQUENT_CELLS, FUNCTIONS, FunctionId, Kind, Layer, MOST_STACK_WORDS,
    Symbol, Variant,
};
use cuwhy_format::definition::{self, Definition};
use cuwhy_format::layout::MOST_FUNCTIONS;
use rustc_hash::FxHashMap;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

/// Enough for the driver and some fifteen runtimes.
pub const HOOKS: usize = 8192;
pub const EXPRESS_HOOKS: usize = BANKS * BANK_HOOKS;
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
    /// Whether, between samples, it is counted without entering Rust.
    pub is_counted: bool,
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

impl Hook {
    /// Whether it is one of the counted queries that frameworks make most.
    pub fn is_frequent(&self) -> bool {
        usize::from(self.cell) < FREQUENT_CELLS
    }
}

/// For the platforms whose thunks count queries themselves, with no code made at run time.
#[cfg(not(all(unix, target_arch = "x86_64")))]
pub struct NoCounter;

#[cfg(not(all(unix, target_arch = "x86_64")))]
impl NoCounter {
    pub fn write(_: &mut &mut [Self], _: &Hook, _timed: usize, _mask: usize) -> Option<usize> {
        None
    }
}

/// The lines for counters that are still blank.
#[derive(Default)]
pub struct Room<'a> {
    pub frequent: &'a mut [CounterLine],
    pub others: &'a mut [CounterLine],
}

impl Room<'_> {
    /// Returns the counter's address.
    fn add_counter(&mut self, hook: &'static Hook, timed: usize) -> Option<usize> {
        let mask = std::ptr::from_ref(&live::get()?.cells_mask).expose_provenance();
        let write = |blanks: &mut &mut [_]| CounterLine::write(blanks, hook, timed, mask);
        let frequent = hook.is_frequent().then(|| write(&mut self.frequent)).flatten();
        frequent.or_else(|| write(&mut self.others))
    }
}

#[repr(transparent)]
pub struct Hooks(UnsafeCell<[MaybeUninit<Hook>; HOOKS]>);

// SAFETY: an entry is written under the cold lock, before its thunk's address is given out.
unsafe impl Sync for Hooks {}

pub static TABLE: Hooks = Hooks(UnsafeCell::new([MaybeUninit::zeroed(); HOOKS]));

#[inline(always)]
fn entry(index: usize) -> *mut Hook {
    assert!(index < HOOKS);
    TABLE.0.get().cast::<Hook>().wrapping_add(index)
}

/// The hook must be one whose stand-in has been made.
#[inline(always)]
pub fn get(index: usize) -> &'static Hook {
    // SAFETY: it was written before that.
    unsafe { &*entry(index) }
}

pub fn index_of(hook: &Hook) -> usize {
    (std::ptr::from_ref(hook).addr() - TABLE.0.get().addr()) / size_of::<Hook>()
}

/// The address that was given out for each hook, or 0; and how many entries have ever been used.
static STAND_INS: [AtomicUsize; HOOKS] = [const { AtomicUsize::new(0) }; _];
static USED: AtomicUsize = AtomicUsize::new(0);

/// The real function behind an address that was given out for it.
pub fn behind(stand_in: usize) -> Option<usize> {
    let used = &STAND_INS[..USED.load(Ordering::Acquire)];
    let index = used
        .iter()
        .position(|address| stand_in != 0 && address.load(Ordering::Acquire) == stand_in)?;
    Some(get(index).real)
}

/// The load address of the module that a hook leads into.
pub type Owner = usize;

#[derive(Default)]
pub struct HookTable {
    by_target: FxHashMap<(usize, FunctionId), (usize, Owner)>,
    /// Each bank of launch hooks, and then all the others.
    banks: [Bank; BANKS + 1],
    /// Functions that are newer than the table. They are numbered after it.
    unknown: Vec<String>,
    /// Their definitions, until the caller takes them for the trace.
    pub new_definitions: Vec<Definition>,
}

#[derive(Default)]
struct Bank {
    handed_out: usize,
    free: Vec<usize>,
}

impl HookTable {
    fn take_index(&mut self, bank: usize) -> Option<usize> {
        let (start, step, end) =
            if bank < BANKS { (bank, BANKS, EXPRESS_HOOKS) } else { (EXPRESS_HOOKS, 1, HOOKS) };
        let Bank { handed_out, free } = &mut self.banks[bank];
        free.pop().or_else(|| {
            let index = Some(start + *handed_out * step).filter(|index| *index < end)?;
            *handed_out += 1;
            USED.fetch_max(index + 1, Ordering::Release);
            Some(index)
        })
    }

    /// The address to stand in for `real`, made on first sight; `None` when a table is full. A
    /// trivial query takes a counter, if there is one left.
    pub fn wrap(
        &mut self,
        symbol: Symbol,
        real: usize,
        owner: Owner,
        room: &mut Room,
    ) -> Option<usize> {
        if let Some(existing) = self.existing(symbol, real) {
            return Some(existing);
        }
        let hook = describe(symbol, self.function_id(symbol)?, real);
        let bank = express::bank(&hook);
        let index =
            bank.and_then(|bank| self.take_index(bank)).or_else(|| self.take_index(BANKS))?;
        // SAFETY: in bounds, and no code can reach this entry before we return its stand-in.
        unsafe { entry(index).write(hook) };
        let hook = get(index);
        let counter = hook.is_counted.then(|| room.add_counter(hook, thunks::address(index)));
        let stand_in = counter.flatten().unwrap_or(cpu::stand_in(index));
        // The address is given out by plain stores.
        fence(Ordering::Release);
        STAND_INS[index].store(stand_in, Ordering::Release);
        self.by_target.insert((real, hook.function), (index, owner));
        Some(stand_in)
    }

    pub fn existing(&mut self, symbol: Symbol, real: usize) -> Option<usize> {
        let function = self.function_id(symbol)?;
        Some(STAND_INS[self.by_target.get(&(real, function))?.0].load(Ordering::Relaxed))
    }

    /// Makes an address that jumps to the hook its stand-in, unless it has such a one. Returns that.
    #[cfg(windows)]
    pub fn give_out_as(&mut self, symbol: Symbol, real: usize, jump: usize) -> Option<usize> {
        let function = self.function_id(symbol)?;
        let index = self.by_target.get(&(real, function))?.0;
        let own = cpu::stand_in(index);
        STAND_INS[index]
            .compare_exchange(own, jump, Ordering::Release, Ordering::Relaxed)
            .err()
            .or(Some(jump))
    }

    /// Frees the hooks of a module that has been unloaded.
    pub fn release(&mut self, module: Owner) {
        for (_, (index, _)) in self.by_target.extract_if(|_, (_, owner)| *owner == module) {
            STAND_INS[index].store(0, Ordering::Relaxed);
            self.banks[if index < EXPRESS_HOOKS { index % BANKS } else { BANKS }].free.push(index);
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
    let stack_words = known.map_or(0, |known| known.stack_words);
    let is_known = symbol.layer != Layer::Driver || variant.is_some();
    Hook {
        real: crate::cures::stand_in(symbol.layer, kind, real),
        cell: cell.unwrap_or(0),
        cell_mask: if kind == Kind::Attribute { ATTRIBUTE_CELLS as u16 - 1 } else { 0 },
        function,
        is_sampled: cell.is_some(),
        is_counted: is_known && cell.is_some() && stack_words == 0 && kind != Kind::SetContext,
        per_thread: symbol.per_thread,
        kind,
        layer: symbol.layer,
        stack_words,
        spare_words: match (known, variant, symbol.layer) {
            (_, Some(_), _) => 0,
            (Some(_), _, Layer::Runtime | Layer::Library | Layer::Gl | Layer::Mpi) => {
                LATER_ARGUMENTS
            }
            _ => MOST_STACK_WORDS as u8,
        },
        variant,
    }
}
