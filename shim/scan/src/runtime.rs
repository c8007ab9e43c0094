//! Finds the entry points of a CUDA runtime that is linked into a file.

use crate::{aarch64, x86_64};
#[cfg(target_arch = "aarch64")]
use aarch64 as native;
use cuwhy_format::api::{self, Layer, Symbol};
use memchr::memmem;
use object::read::elf::ElfFile64;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::HashMap;
#[cfg(target_arch = "x86_64")]
use x86_64 as native;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub const VERSION_GETTER: &str = "cudaRuntimeGetVersion";
/// Fewer matches than this are a coincidence, not a runtime.
const FEWEST_ENTRY_POINTS: usize = 50;
/// An entry point has called for the runtime's state within this many bytes.
const OPENING_BYTES: usize = 256;
const LONGEST_NAME: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryPoint<'a> {
    /// As the file numbers it.
    pub address: u64,
    pub name: &'a str,
}

/// The runtime's entry points in an ELF file, sorted by address; none if it holds no runtime.
pub fn entry_points(file: &[u8]) -> Vec<EntryPoint<'_>> {
    let Ok(elf) = Elf::parse(file) else { return Vec::new() };
    let mut found = by_symbol(&elf);
    if found.len() < FEWEST_ENTRY_POINTS {
        found = by_own_name(&elf).unwrap_or_default();
    }
    found.sort_unstable();
    found.dedup_by_key(|entry| entry.address);
    found
}

fn is_known(name: &str) -> bool {
    name.starts_with("cuda")
        && Symbol::parse(name).is_some_and(|symbol| {
            symbol.layer == Layer::Runtime && api::find(symbol.name).is_some()
        })
}

fn by_symbol<'a>(elf: &Elf<'a>) -> Vec<EntryPoint<'a>> {
    elf.symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
        .filter_map(|symbol| {
            Some(EntryPoint { address: symbol.address(), name: symbol.name().ok()? })
        })
        .filter(|entry| is_known(entry.name))
        .collect()
}

struct Section<'a> {
    address: u64,
    data: &'a [u8],
}

impl<'a> Section<'a> {
    fn named(elf: &Elf<'a>, name: &str) -> Option<Self> {
        let section = elf.section_by_name(name)?;
        Some(Self { address: section.address(), data: section.data().ok()? })
    }
}

/// Without symbols: each entry point loads its own name, for profilers' callbacks, and opens by
/// calling the same function as all the others. A program's own mention of a name does not.
fn by_own_name<'a>(elf: &Elf<'a>) -> Option<Vec<EntryPoint<'a>>> {
    let names = names(&Section::named(elf, ".rodata")?);
    if names.len() < FEWEST_ENTRY_POINTS {
        return None;
    }
    let text = Section::named(elf, ".text")?;
    let starts = function_starts(&Section::named(elf, ".eh_frame_hdr")?)?;

    let is_arm = elf.architecture() == Architecture::Aarch64;
    let mut candidates = Vec::new();
    let mut note = |at: u64, loaded: u64| {
        let function = || starts.partition_point(|start| *start <= at).checked_sub(1);
        let entry = |name: &&'a str| Some(EntryPoint { address: starts[function()?], name });
        candidates.extend(names.get(&loaded).and_then(entry));
    };
    match is_arm {
        true => aarch64::loaded_addresses(text.address, text.data, &mut note),
        false => x86_64::loaded_addresses(text.address, text.data, &mut note),
    }
    candidates.sort_unstable();
    candidates.dedup();

    let mut callers: HashMap<u64, Vec<EntryPoint>> = HashMap::new();
    let callees = if is_arm { aarch64::callees } else { x86_64::callees };
    for candidate in candidates {
        let code = text
            .data
            .get(candidate.address.wrapping_sub(text.address) as usize..)
            .unwrap_or_default();
        let mut callees =
            callees(candidate.address, &code[..code.len().min(OPENING_BYTES)]).into_iter();
        if let Some(callee) = callees.find(|target| starts.binary_search(target).is_ok()) {
            callers.entry(callee).or_default().push(candidate);
        }
    }
    let entries = callers.into_values().max_by_key(Vec::len)?;
    let mut name_uses: HashMap<&str, usize> = HashMap::new();
    let mut address_uses: HashMap<u64, usize> = HashMap::new();
    for entry in &entries {
        *name_uses.entry(entry.name).or_default() += 1;
        *address_uses.entry(entry.address).or_default() += 1;
    }
    let is_unique = |entry: &EntryPoint| name_uses[entry.name] + address_uses[&entry.address] == 2;
    let unique: Vec<_> = entries.iter().copied().filter(is_unique).collect();
    (unique.len() >= FEWEST_ENTRY_POINTS).then_some(unique)
}

/// The runtime's function names among the file's constants, by address.
fn names<'a>(constants: &Section<'a>) -> HashMap<u64, &'a str> {
    memmem::find_iter(constants.data, b"cuda")
        .filter_map(|start| {
            let rest = &constants.data[start..];
            let length = memchr::memchr(0, &rest[..rest.len().min(LONGEST_NAME)])?;
            let name = str::from_utf8(&rest[..length]).ok().filter(|name| is_known(name))?;
            Some((constants.address.wrapping_add(start as u64), name))
        })
        .collect()
}

/// The sorted search table of `.eh_frame_hdr`, in the one encoding that linkers give it.
fn function_starts(header: &Section) -> Option<Vec<u64>> {
    let [1, 0x1b, 0x03, 0x3b, _, _, _, _, _, _, _, _, table @ ..] = header.data else {
        return None;
    };
    let start = |[a, b, c, d, ..]: &[u8; 8]| i32::from_le_bytes([*a, *b, *c, *d]);
    let (entries, _) = table.as_chunks();
    Some(
        entries
            .iter()
            .map(|entry| header.address.wrapping_add_signed(start(entry).into()))
            .collect(),
    )
}

/// The number that `cudaRuntimeGetVersion` would give. Calling it could disturb the runtime, so it
/// is read from the function that this one calls, which stores a constant through its argument.
pub fn version(entry: usize, read: impl Fn(usize) -> Option<[u8; 16]>) -> Option<u32> {
    let code: Vec<_> =
        (entry..).step_by(16).take(OPENING_BYTES / 8).map_while(&read).flatten().collect();
    let callees =
        native::callees(entry as u64, &code).into_iter().filter_map(|at| read(at as usize));
    let is_version = |number: &u32| (9000..100_000).contains(number) && number.is_multiple_of(10);
    callees.filter_map(native::stored_constant).find(is_version)
}
