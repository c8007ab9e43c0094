//! A view of the modules that the loader has mapped.
//!
//! The shim keeps its own list, because asking the loader takes a lock whose holder may be waiting
//! for ours. A module is struck off in a cold section, so it stays mapped through any other.

use object::pe::*;
use object::{LittleEndian as LE, Pod};
use parking_lot::Mutex;
use std::ffi::CStr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Every copy of the shim exports this, and the one that records sets it.
pub const SHIM_MARK: &[u8] = b"cuwhy_is_recording";

static MODULES: Mutex<Vec<Module>> = Mutex::new(Vec::new());
static UNLOADS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub struct Module {
    base: usize,
    path: Arc<Path>,
}

pub struct Export<'a> {
    pub name: &'a [u8],
    pub address: usize,
    /// Where the export table keeps the address, less the module's base.
    pub value: *mut u32,
}

pub struct Import {
    /// Empty if it is imported by its number.
    pub name: &'static [u8],
    pub place: *mut usize,
}

pub fn remember(module: Module) {
    MODULES.lock().push(module);
}

/// Returns the addresses that it had.
pub fn forget(base: usize) -> Option<Range<usize>> {
    UNLOADS.fetch_add(1, Relaxed);
    Some(MODULES.lock().extract_if(.., |module| module.base == base).next()?.span())
}

pub fn unloads() -> u64 {
    UNLOADS.load(Relaxed)
}

/// The program first.
pub fn all() -> Vec<Module> {
    MODULES.lock().clone()
}

/// The first module for which `visit` has an answer.
pub fn find<R>(visit: impl FnMut(&Module) -> Option<R>) -> Option<R> {
    all().iter().find_map(visit)
}

/// The addresses of the shim itself.
pub fn own_span() -> Range<usize> {
    unsafe extern "C" {
        safe static __ImageBase: u8;
    }
    Module { base: (&raw const __ImageBase).expose_provenance(), path: Path::new("").into() }.span()
}

impl Module {
    /// # Safety
    /// An image must be mapped there for as long as this is used.
    pub unsafe fn new(base: usize, path: &[u16]) -> Self {
        Self { base, path: PathBuf::from(cuwhy_windows::from_wide(path)).into() }
    }

    pub fn base(&self) -> usize {
        self.base
    }

    pub fn path(&self) -> PathBuf {
        self.path.to_path_buf()
    }

    pub fn soname(&self) -> &[u8] {
        self.path.file_name().unwrap_or_default().as_encoded_bytes()
    }

    pub fn may_be_python(&self) -> bool {
        self.soname().to_ascii_lowercase().starts_with(b"python3")
    }

    pub fn is_shim(&self) -> bool {
        self.exports().any(|export| export.name == SHIM_MARK)
    }

    /// `None` for the 32-bit images that hold only .NET code.
    fn headers(&self) -> Option<&'static ImageNtHeaders64> {
        // SAFETY: the loader has checked these headers.
        let headers = unsafe {
            let start = &*(self.base as *const ImageDosHeader);
            &*((self.base + start.e_lfanew.get(LE) as usize) as *const ImageNtHeaders64)
        };
        (headers.optional_header.magic.get(LE) == IMAGE_NT_OPTIONAL_HDR64_MAGIC).then_some(headers)
    }

    /// A module is mapped in one piece here.
    pub fn part_at(&self, address: usize) -> Option<Range<usize>> {
        Some(self.span()).filter(|span| span.contains(&address))
    }

    pub fn span(&self) -> Range<usize> {
        let bytes = self.headers().map_or(0, |it| it.optional_header.size_of_image.get(LE));
        self.base..self.base + bytes as usize
    }

    /// Nothing, if they are not all inside the image.
    fn array<T: Pod>(&self, offset: usize, count: usize) -> &'static [T] {
        let bytes = count.saturating_mul(size_of::<T>());
        if offset == 0 || offset.saturating_add(bytes) > self.span().len() {
            return &[];
        }
        // SAFETY: the whole image is mapped.
        let bytes = unsafe { std::slice::from_raw_parts((self.base + offset) as *const u8, bytes) };
        object::pod::slice_from_all_bytes(bytes).unwrap_or_default()
    }

    /// Those from the offset to the end of the image, for a list that marks its own end.
    fn list<T: Pod>(&self, offset: usize) -> &'static [T] {
        self.array(offset, self.span().len().saturating_sub(offset) / size_of::<T>())
    }

    fn name(&self, offset: usize) -> &'static [u8] {
        CStr::from_bytes_until_nul(self.list(offset)).map_or(&[], CStr::to_bytes)
    }

    pub fn read<const N: usize>(&self, address: usize) -> Option<[u8; N]> {
        self.array::<u8>(address.checked_sub(self.base)?, N).try_into().ok()
    }

    fn after_headers(&self, skipped: usize) -> usize {
        self.headers()
            .map_or(0, |it| std::ptr::from_ref(&it.optional_header).addr() - self.base + skipped)
    }

    fn directory(&self, index: usize) -> Range<usize> {
        let count =
            self.headers().map_or(0, |it| it.optional_header.number_of_rva_and_sizes.get(LE));
        let all = self.array::<ImageDataDirectory>(
            self.after_headers(size_of::<ImageOptionalHeader64>()),
            count as usize,
        );
        let (start, bytes) = all.get(index).map_or((0, 0), ImageDataDirectory::address_range);
        start as usize..start as usize + bytes as usize
    }

    pub fn section(&self, name: &[u8]) -> Option<&'static [u8]> {
        let file = &self.headers()?.file_header;
        let start = self.after_headers(file.size_of_optional_header.get(LE).into());
        let all = self.array::<ImageSectionHeader>(start, file.number_of_sections.get(LE).into());
        let (start, bytes) =
            all.iter().find(|section| section.raw_name() == name)?.pe_address_range();
        Some(self.array(start as usize, bytes as usize))
    }

    /// The GUID that the image shares with its PDB.
    pub fn build_id(&self) -> &'static [u8] {
        let place = self.directory(IMAGE_DIRECTORY_ENTRY_DEBUG);
        let entries = self.array::<ImageDebugDirectory>(
            place.start,
            place.len() / size_of::<ImageDebugDirectory>(),
        );
        let guid = |entry: &ImageDebugDirectory| {
            self.array::<u8>(entry.address_of_raw_data.get(LE) as usize, 20).strip_prefix(b"RSDS")
        };
        entries.iter().find_map(guid).unwrap_or_default()
    }

    /// Those that it forwards to another module are left out.
    pub fn exports(&self) -> impl Iterator<Item = Export<'static>> {
        let place = self.directory(IMAGE_DIRECTORY_ENTRY_EXPORT);
        let tables = self.array::<ImageExportDirectory>(place.start, 1).iter();
        tables.flat_map(move |table| {
            let (count, place) = (table.number_of_names.get(LE) as usize, place.clone());
            let names = self.array::<u32>(table.address_of_names.get(LE) as usize, count);
            let indices = self.array::<u16>(table.address_of_name_ordinals.get(LE) as usize, count);
            let values = self.base + table.address_of_functions.get(LE) as usize;
            names.iter().zip(indices).filter_map(move |(name, index)| {
                let value = values + 4 * usize::from(*index);
                let offset = u32::from_le_bytes(self.read(value)?) as usize;
                (!place.contains(&offset)).then(|| Export {
                    name: self.name(*name as usize),
                    address: self.base + offset,
                    value: value as *mut u32,
                })
            })
        })
    }

    pub fn functions_and_data(&self) -> impl Iterator<Item = Export<'static>> {
        self.exports()
    }

    pub fn imports(&self) -> impl Iterator<Item = Import> {
        let libraries =
            self.list::<ImageImportDescriptor>(self.directory(IMAGE_DIRECTORY_ENTRY_IMPORT).start);
        libraries.iter().take_while(|it| it.name.get(LE) != 0).flat_map(move |library| {
            let names =
                self.list::<ImageThunkData64>(library.original_first_thunk.get(LE) as usize);
            let places = (self.base + library.first_thunk.get(LE) as usize..).step_by(8);
            let is_filled = |place: &usize| self.read(*place).is_some_and(|it| it != [0; 8]);
            places.take_while(is_filled).enumerate().map(move |(index, place)| Import {
                // A name follows its two-byte hint. A number has the top bit set, and is out of range.
                name: names
                    .get(index)
                    .map_or(&[], |it| self.name((it.0.get(LE) as usize).saturating_add(2))),
                place: place as *mut usize,
            })
        })
    }
}
