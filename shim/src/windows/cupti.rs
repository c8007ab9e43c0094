//! Finds and loads CUPTI.

use super::module;
use super::thread::SavedErrno;
use crate::cold;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::*;

/// It is never unloaded.
pub struct Library(HMODULE);

impl Library {
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the library is loaded, and the name is a C string.
        Some(unsafe { GetProcAddress(self.0, name.as_ptr().cast()) }? as usize)
    }
}

/// Its name holds its own version, such as `cupti64_2025.3.1.dll`.
fn is_cupti(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
    name.to_str().is_some_and(|name| name.starts_with("cupti64_") && name.ends_with(".dll"))
}

/// The program's own copy comes first, since two in one process do not work.
fn find() -> Option<PathBuf> {
    module::find(|module| Some(module.path()).filter(|path| is_cupti(path))).or_else(|| {
        let folder = Path::new(&std::env::var_os("CUDA_PATH")?).join(r"extras\CUPTI\lib64");
        let files = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
        files.filter(|path| path.is_absolute() && is_cupti(path)).max()
    })
}

pub fn open() -> Option<Library> {
    let (_error, path) = (SavedErrno::now(), cuwhy_windows::wide(cold::with(|_| find())?));
    // SAFETY: the path ends in a zero.
    let library = unsafe {
        LoadLibraryExW(path.as_ptr(), std::ptr::null_mut(), LOAD_WITH_ALTERED_SEARCH_PATH)
    };
    (!library.is_null()).then_some(Library(library))
}
