//! Hooks a runtime that is linked into a program or a plugin, by patching its entry points.

use super::counters::Counters;
use super::memory::Nearby;
use super::module::Module;
use super::redirect::Hooked;
use crate::cpu::trampoline::{PROLOGUE_BYTES, REACH, Trampoline};
use crate::hooks::HookTable;
use cuwhy_format::api::Symbol;
use cuwhy_scan::runtime::{EntryPoint, VERSION_GETTER, entry_points, version};
use memmap2::Mmap;
use object::Object;
use object::read::elf::ElfFile64;
use std::fs::File;

/// Every runtime imports these, and little else does, so most files are never opened.
const TELLTALE_IMPORTS: [&[u8]; 3] = [b"dlvsym", b"gnu_get_libc_version", b"mkfifo"];

pub struct Patched {
    pub hooked: Hooked,
    /// How many entry points have a prologue that is not recognised.
    pub skipped: usize,
    pub version: Option<u32>,
}

pub fn may_hold_runtime(module: &Module) -> bool {
    module.imports().filter(|name| TELLTALE_IMPORTS.contains(name)).count()
        >= TELLTALE_IMPORTS.len()
}

/// `None` if the module holds no runtime. No thread may have entered its code yet.
pub fn runtime(module: &Module, hooks: &mut HookTable) -> Result<Option<Patched>, &'static str> {
    let path = if module.name().is_empty() { "/proc/self/exe".into() } else { module.path() };
    // SAFETY: the file is mapped as code already, so the program relies on it not changing.
    let file = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
    let file = file.map_err(|_| "its file cannot be read")?;
    let elf =
        ElfFile64::<object::LittleEndian>::parse(&*file).map_err(|_| "its file is not ELF")?;
    if elf.build_id().ok().flatten().unwrap_or_default() != module.build_id() {
        return Err("its file has changed since it was loaded");
    }
    match entry_points(&file).as_slice() {
        [] if elf.section_by_name(".nvFatBinSegment").is_some() => {
            Err("its code is not recognised")
        }
        [] => Ok(None),
        entries => patch(module, entries, hooks).map(Some),
    }
}

fn patch(
    module: &Module,
    entries: &[EntryPoint],
    hooks: &mut HookTable,
) -> Result<Patched, &'static str> {
    const FORBIDDEN: &str = "the system forbids changing code";
    let getter = entries.iter().find(|entry| entry.name == VERSION_GETTER);
    let version = getter.and_then(|getter| {
        version(module.base().wrapping_add(getter.address as usize), |at| module.read(at))
    });
    let mut trampolines =
        Nearby::map(module.span(), REACH, entries.len() * size_of::<Trampoline>())
            .ok_or("there is no free memory near it")?;
    let mut counters = Counters::for_static_runtime(module.span());
    let prepare = |blanks: &mut [Trampoline]| -> Vec<_> {
        counters.fill(|room| {
            let prepare = |(entry, trampoline): (&EntryPoint, &mut Trampoline)| {
                let function = module.base().wrapping_add(entry.address as usize);
                let prologue = module.read::<PROLOGUE_BYTES>(function)?;
                let wrap = |original| {
                    hooks.wrap(Symbol::parse(entry.name)?, original, module.base(), room)
                };
                Some((function, trampoline.prepare(function, &prologue, wrap)?))
            };
            entries.iter().zip(&mut *blanks).filter_map(prepare).collect()
        })
    };
    let patches = trampolines.fill(false, prepare).ok_or(FORBIDDEN)?;
    let ((first, _), (last, jump)) =
        patches.first().zip(patches.last()).ok_or("its code is not recognised")?;
    let witness = (*first, module.read(*first));
    let write = || {
        for (function, jump) in &patches {
            // SAFETY: the code is writable now, and no thread is in it.
            unsafe { jump.as_ptr().copy_to(*function as *mut u8, jump.len()) };
            crate::cpu::publish_code(*function..function + jump.len());
        }
    };
    module.with_writable(*first..last + jump.len(), write).ok_or(FORBIDDEN)?;
    Ok(Patched {
        hooked: Hooked { witness, _code: (counters, Some(trampolines)) },
        skipped: entries.len() - patches.len(),
        version,
    })
}
