//! Chooses where a trace is mapped. A mapped file on a network drive faults when the link drops.

use cuwhy_windows::wide;
use std::path::{Component, Path, PathBuf, Prefix};
use windows_sys::Win32::Storage::FileSystem::{GetDiskFreeSpaceExW, GetDriveTypeW};
use windows_sys::Win32::System::WindowsProgramming::{DRIVE_FIXED, DRIVE_RAMDISK};

pub fn is_safe_to_map(folder: &Path) -> bool {
    let real = folder.canonicalize().unwrap_or_default();
    let Some(Component::Prefix(prefix)) = real.components().next() else { return false };
    let Prefix::VerbatimDisk(letter) = prefix.kind() else { return false };
    // SAFETY: the root ends in a zero.
    let kind = unsafe { GetDriveTypeW(wide(format!("{}:\\", letter as char)).as_ptr()) };
    [DRIVE_FIXED, DRIVE_RAMDISK].contains(&kind)
}

/// Local folders to record in when the user's is not safe to map.
pub fn local_folders() -> impl Iterator<Item = PathBuf> {
    std::iter::once(std::env::temp_dir()).filter(|folder| is_safe_to_map(folder))
}

/// The free and total bytes of the drive that holds the file.
pub fn space(path: &Path) -> Option<(u64, u64)> {
    let (folder, mut free, mut total) = (wide(path.parent()?), 0, 0);
    // SAFETY: the pointers are valid.
    let found = unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &mut free, &mut total, &mut 0) };
    (found != 0).then_some((free, total))
}
