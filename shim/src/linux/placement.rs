//! Chooses where a trace is mapped. A mapped file on a network filesystem stalls or faults, and
//! one on a copy-on-write filesystem faults when the disk fills, however it was reserved.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SAFE_TO_MAP: [libc::c_long; 5] = [
    libc::EXT4_SUPER_MAGIC,
    libc::XFS_SUPER_MAGIC,
    libc::TMPFS_MAGIC,
    libc::F2FS_SUPER_MAGIC,
    libc::OVERLAYFS_SUPER_MAGIC,
];

fn filesystem(path: &Path) -> Option<libc::statfs> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    let mut status = MaybeUninit::uninit();
    // SAFETY: both pointers are valid, and success fills the record.
    unsafe { (libc::statfs(path.as_ptr(), status.as_mut_ptr()) == 0).then(|| status.assume_init()) }
}

pub fn is_safe_to_map(folder: &Path) -> bool {
    filesystem(folder).is_some_and(|found| SAFE_TO_MAP.contains(&found.f_type))
}

/// Local folders to record in when the user's is not safe to map.
pub fn local_folders() -> impl Iterator<Item = PathBuf> {
    let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    let folders = std::iter::once(std::env::temp_dir()).chain(usual);
    folders.filter(|folder| folder.is_absolute() && is_safe_to_map(folder))
}

/// The free and total bytes of the filesystem that holds `path`.
pub fn space(path: &Path) -> Option<(u64, u64)> {
    let found = filesystem(path).filter(|found| found.f_blocks > 0)?;
    let bytes = |blocks: u64| blocks.saturating_mul(found.f_bsize as u64);
    Some((bytes(found.f_bavail), bytes(found.f_blocks)))
}
