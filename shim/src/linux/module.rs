//! A view of the modules that the dynamic linker has loaded.

use super::memory::page_bytes;
use libc::{Elf64_Phdr, Elf64_Sym, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, PT_NOTE, dl_phdr_info};
use object::read::elf::NoteIterator;
use object::{LittleEndian, elf};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::slice;

/// Valid only inside [`each`], which keeps the module from being unloaded.
pub struct Module<'a>(&'a dl_phdr_info);

/// How many modules have ever been loaded and unloaded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Generation {
    pub loads: u64,
    pub unloads: u64,
}

/// A function that a module exports.
pub struct Export<'a> {
    pub name: &'a [u8],
    pub address: usize,
    /// Where its symbol keeps the address, less the module's base.
    pub value: *mut usize,
}

#[repr(C)]
struct Relocation {
    offset: u64,
    info: u64,
    addend: i64,
}

impl Relocation {
    fn symbol(&self) -> usize {
        (self.info >> 32) as usize
    }
}

/// Visits the modules in the order of their loading, the program first.
pub fn each(mut visit: impl FnMut(Module) -> ControlFlow<()>) {
    type Visit<'a> = &'a mut dyn FnMut(Module) -> ControlFlow<()>;
    unsafe extern "C" fn callback(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the linker passes a valid record, and `visit` is the closure below.
        let (module, visit) = unsafe { (Module(&*info), &mut *visit.cast::<Visit>()) };
        let Ok(flow) = catch_unwind(AssertUnwindSafe(|| visit(module))) else {
            crate::live::get().inspect(|live| live.turn_off());
            return 1;
        };
        flow.is_break().into()
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: the callback is given the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) };
}

/// The first module for which `visit` has an answer.
pub fn find<R>(mut visit: impl FnMut(&Module) -> Option<R>) -> Option<R> {
    let mut found = None;
    each(|module| {
        found = visit(&module);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

pub fn generation() -> Generation {
    find(|module| Some(module.generation())).unwrap_or_default()
}

/// Changes whenever an address may have come to mean something else.
pub fn unloads() -> u64 {
    generation().unloads
}

/// The addresses of the shim itself.
pub fn own_span() -> Range<usize> {
    unsafe extern "C" {
        safe static __ehdr_start: u8;
        safe static _etext: u8;
    }
    (&raw const __ehdr_start).addr()..(&raw const _etext).addr()
}

impl<'a> Module<'a> {
    pub fn generation(&self) -> Generation {
        Generation { loads: self.0.dlpi_adds, unloads: self.0.dlpi_subs }
    }

    /// What is added to the file's addresses.
    pub fn base(&self) -> usize {
        self.0.dlpi_addr as usize
    }

    /// As the linker found it; empty for the program.
    pub fn name(&self) -> &'a [u8] {
        // SAFETY: the linker keeps a C string there.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes()
    }

    pub fn path(&self) -> PathBuf {
        match self.name() {
            [] => std::env::current_exe().unwrap_or_default(),
            name => std::path::absolute(OsStr::from_bytes(name)).unwrap_or_default(),
        }
    }

    /// The file's name without its folder.
    pub fn file_name(&self) -> &'a [u8] {
        self.name().rsplit(|byte| *byte == b'/').next().unwrap_or_default()
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, &'a Elf64_Phdr)> {
        // SAFETY: the linker keeps that many program headers there.
        let headers = unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        let base = self.base();
        headers.iter().filter(move |header| header.p_type == kind).map(move |header| {
            let start = base.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header)
        })
    }

    /// The mapped part that holds an address. Another module may lie between two parts.
    pub fn part_at(&self, address: usize) -> Option<Range<usize>> {
        self.segments(PT_LOAD).map(|(span, _)| span).find(|span| span.contains(&address))
    }

    pub fn span(&self) -> Range<usize> {
        let spans = self.segments(PT_LOAD).map(|(span, _)| span);
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    /// `N` bytes of the module's memory, if they are all mapped and readable.
    pub fn read<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        let end = address.checked_add(N)?;
        self.segments(PT_LOAD).find(|(span, header)| {
            header.p_flags & libc::PF_R != 0 && span.start <= address && end <= span.end
        })?;
        // SAFETY: checked above.
        Some(unsafe { (address as *const [u8; N]).read() })
    }

    /// The body of the first note with this owner and type.
    pub fn note(&self, owner: &[u8], kind: u32) -> Option<&'a [u8]> {
        self.segments(PT_NOTE).find_map(|(span, header)| {
            self.read::<1>(span.start).and(self.read::<1>(span.end.checked_sub(1)?))?;
            // SAFETY: the segment is mapped.
            let data = unsafe { slice::from_raw_parts(span.start as *const u8, span.len()) };
            NoteIterator::<elf::FileHeader64<_>>::new(LittleEndian, header.p_align, data)
                .ok()?
                .map_while(Result::ok)
                .find(|note| note.name() == owner && note.n_type(LittleEndian).0 == kind)
                .map(|note| note.desc())
        })
    }

    pub fn build_id(&self) -> &'a [u8] {
        self.note(elf::ELF_NOTE_GNU, elf::NT_GNU_BUILD_ID.0).unwrap_or_default()
    }

    fn dynamic(&self, tag: elf::DynamicTag) -> Option<usize> {
        let (span, _) = self.segments(PT_DYNAMIC).next()?;
        // SAFETY: the segment is a mapped array of pairs.
        let entries =
            unsafe { slice::from_raw_parts(span.start as *const [usize; 2], span.len() / 16) };
        let mut entries = entries.iter().take_while(|[tag, _]| *tag != 0);
        entries.find(|[found, _]| *found == tag.0 as usize).map(|[_, value]| *value)
    }

    /// glibc relocates these entries in place, except where they are read-only.
    fn table<T>(&self, tag: elf::DynamicTag) -> Option<*mut T> {
        let value = self.dynamic(tag)?;
        Some(if value < self.base() { self.base() + value } else { value } as *mut T)
    }

    /// Turns offsets in the dynamic string table into names.
    fn strings(&self) -> impl Fn(usize) -> &'a [u8] + use<'a> {
        let table = self.table::<libc::c_char>(elf::DT_STRTAB);
        move |offset| match table {
            // SAFETY: the offsets come from the module's own tables, which the linker trusts too.
            Some(table) => unsafe { CStr::from_ptr(table.add(offset)) }.to_bytes(),
            None => &[],
        }
    }

    /// The name that programs link against, or else the file's.
    pub fn soname(&self) -> &'a [u8] {
        self.dynamic(elf::DT_SONAME).map_or(self.file_name(), self.strings())
    }

    pub fn may_be_python(&self) -> bool {
        self.name().is_empty() || self.soname().starts_with(b"libpython3")
    }

    /// How many symbols can be undefined, and, if `all`, how many there are.
    fn symbol_count(&self, all: bool) -> Option<usize> {
        // SAFETY: these walk the hash tables as the linker does.
        unsafe {
            let Some(table) = self.table::<u32>(elf::DT_GNU_HASH) else {
                return Some(self.table::<u32>(elf::DT_HASH)?.add(1).read() as usize);
            };
            let [buckets, first_hashed, filter_words] =
                table.cast::<[u32; 3]>().read().map(|n| n as usize);
            let buckets = slice::from_raw_parts(table.add(4 + filter_words * 2), buckets);
            if buckets == [0] {
                // With nothing to hash, the linker does not say where the undefined symbols end.
                return self.relocations().map(|relocation| relocation.symbol() + 1).max();
            }
            let last = all.then(|| buckets.iter().max()).flatten().map_or(0, |last| *last as usize);
            if last < first_hashed {
                return Some(first_hashed);
            }
            let chain = buckets.as_ptr_range().end;
            (last..)
                .find(|index| chain.add(index - first_hashed).read() & 1 == 1)
                .map(|last| last + 1)
        }
    }

    fn symbols(&self, all: bool) -> impl Iterator<Item = (&'a [u8], *mut Elf64_Sym)> + use<'a> {
        let table = self.table::<Elf64_Sym>(elf::DT_SYMTAB).zip(self.symbol_count(all));
        let (first, count) = table.unwrap_or_default();
        let name = self.strings();
        // SAFETY: in bounds.
        (0..count).map(move |index| unsafe {
            (name((*first.add(index)).st_name as usize), first.add(index))
        })
    }

    pub fn imports(&self) -> impl Iterator<Item = &'a [u8]> {
        // SAFETY: the pointer is to a symbol.
        self.symbols(false)
            .filter(|(_, symbol)| unsafe { (**symbol).st_shndx } == 0)
            .map(|(name, _)| name)
    }

    pub fn exports(&self) -> impl Iterator<Item = Export<'a>> {
        self.defined(&[elf::STT_FUNC.0])
    }

    pub fn functions_and_data(&self) -> impl Iterator<Item = Export<'a>> {
        self.defined(&[elf::STT_FUNC.0, elf::STT_OBJECT.0])
    }

    fn defined(&self, types: &'static [u8]) -> impl Iterator<Item = Export<'a>> {
        let base = self.base();
        self.symbols(true).filter_map(move |(name, symbol)| {
            // SAFETY: the pointer is to a symbol.
            let (read, value) = unsafe { (symbol.read(), &raw mut (*symbol).st_value) };
            (read.st_shndx != 0 && types.contains(&(read.st_info & 0xf))).then(|| Export {
                name,
                address: base.wrapping_add(read.st_value as usize),
                value: value.cast(),
            })
        })
    }

    /// The relocations that can name a symbol.
    fn relocations(&self) -> impl Iterator<Item = &'a Relocation> + use<'a> {
        let table = |start, size, skipped: usize| -> &'a [Relocation] {
            let count = self.dynamic(size).unwrap_or(0) / size_of::<Relocation>();
            // SAFETY: the table has that size.
            let all = self.table(start).map(|start| unsafe { slice::from_raw_parts(start, count) });
            all.and_then(|all| all.get(skipped..)).unwrap_or_default()
        };
        let data =
            table(elf::DT_RELA, elf::DT_RELASZ, self.dynamic(elf::DT_RELACOUNT).unwrap_or(0));
        data.iter().chain(table(elf::DT_JMPREL, elf::DT_PLTRELSZ, 0))
    }

    /// Each pointer that the linker has bound to an address in `targets`, with its symbol's name.
    pub fn bindings(
        &self,
        targets: &[Range<usize>],
    ) -> impl Iterator<Item = (&'a [u8], *mut usize)> {
        let (symbols, name) = (self.table::<Elf64_Sym>(elf::DT_SYMTAB), self.strings());
        self.relocations().filter_map(move |relocation| {
            let kind = elf::RelocationType(relocation.info as u32);
            let place = self.base().wrapping_add(relocation.offset as usize) as *mut usize;
            let is_pointer = relocation.addend == 0
                && place.is_aligned()
                && crate::cpu::POINTER_RELOCATIONS.contains(&kind);
            // SAFETY: the linker has written to the place, and has looked up the symbol.
            unsafe {
                (is_pointer && targets.iter().any(|target| target.contains(&place.read())))
                    .then_some(())?;
                Some((name((*symbols?.add(relocation.symbol())).st_name as usize), place))
            }
        })
    }

    /// Runs `write` with the memory writable, and then restores its protection. The range must lie
    /// in one segment.
    pub fn with_writable(&self, range: Range<usize>, write: impl FnOnce()) -> Option<()> {
        let page = !(page_bytes() - 1);
        let (_, segment) = self
            .segments(PT_LOAD)
            .find(|(span, _)| span.start <= range.start && range.end <= span.end)?;
        let is_sealed = self
            .segments(PT_GNU_RELRO)
            .any(|(span, _)| (span.start & page..span.end & page).contains(&range.start));
        if segment.p_flags & libc::PF_W != 0 && !is_sealed {
            write();
            return Some(());
        }
        let usual =
            libc::PROT_READ | if segment.p_flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
        let start = range.start & page;
        // SAFETY: the pages are the module's, and they never lose a permission that they had.
        let protect =
            |protection| unsafe { libc::mprotect(start as *mut _, range.end - start, protection) };
        (protect(usual | libc::PROT_WRITE) == 0).then(write)?;
        protect(usual);
        Some(())
    }

    /// Replaces one pointer-sized value, which other threads may be reading.
    pub fn replace(&self, place: *mut usize, value: usize) -> Option<()> {
        // SAFETY: `with_writable` checks that the place is the module's.
        self.with_writable(place.addr()..place.addr() + 8, || unsafe {
            place.write_volatile(value)
        })
    }
}
