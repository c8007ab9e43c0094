//! The mapping of the trace's file. A view cannot be longer than its file, so each part that is
//! added has a view of its own.

use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use windows_sys::Win32::Storage::FileSystem::LockFile;

pub use cuwhy_windows::private::create_new;

/// A mapped file cannot be deleted.
pub const CAN_MOVE_MAPPED: bool = false;

pub fn make_folder(path: &Path, share: bool) -> io::Result<()> {
    cuwhy_windows::private::make_folder(path, share, true)
}

pub fn address_space() -> usize {
    usize::MAX
}

pub fn may_grow_to(_length: usize) -> bool {
    true
}

pub fn is_out_of_descriptors(_: &io::Error) -> bool {
    false
}

pub struct Mapping {
    file: File,
    /// Each with its offset, in order.
    views: Vec<(usize, MmapRaw)>,
}

impl Mapping {
    pub fn new(mut file: File, _most_bytes: usize) -> io::Result<Self> {
        // The program may have closed a standard handle that it still writes to.
        let mut standard = Vec::new();
        while (1..=2).any(|fd| super::stdio::standard(fd) == file.as_raw_handle()) {
            let other = file.try_clone()?;
            standard.push(std::mem::replace(&mut file, other));
        }
        // The lock tells a reader that the process is alive. It would stop reads, so it is on a
        // byte that no trace reaches.
        // SAFETY: the handle is open.
        unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) };
        Ok(Self { file, views: Vec::new() })
    }

    pub fn file(&self, _: &Path) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Makes a part that has just been written safe to touch.
    pub fn extend(&mut self, offset: usize, bytes: usize) -> bool {
        let view = MmapOptions::new().offset(offset as u64).len(bytes).map_raw(&self.file);
        view.map(|view| self.views.push((offset, view))).is_ok()
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        let view = self.views.iter().rfind(|(start, _)| *start <= offset);
        view.map_or(std::ptr::null_mut(), |(start, view)| {
            view.as_mut_ptr().wrapping_add(offset - start)
        })
    }
}
