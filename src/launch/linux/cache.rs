//! A safe place for the files that the command carries.
//!
//! Code that is preloaded runs with the program's rights, so no other user may be able to change
//! any folder on the way to it.

use anyhow::{Result, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub const VARIABLE: &str = "XDG_CACHE_HOME";

pub fn places() -> impl Iterator<Item = PathBuf> {
    let user = geteuid();
    let chosen = env::var_os(VARIABLE).map(PathBuf::from);
    // Root's children may drop their rights, and must still be able to read the library.
    let system = user.is_root().then(|| "/var/cache".into());
    let home = env::var_os("HOME").map(|home| Path::new(&home).join(".cache"));
    let caches = [chosen, system, home].into_iter().flatten().map(|cache| cache.join("cuwhy"));
    let shared = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
    caches.chain(shared.map(|shared| shared.join(format!("cuwhy-{user}"))))
}

fn has_trusted_owner(metadata: &fs::Metadata) -> bool {
    [0, geteuid().as_raw()].contains(&metadata.uid())
}

pub fn is_trusted(metadata: &fs::Metadata) -> bool {
    has_trusted_owner(metadata) && metadata.mode() & 0o022 == 0
}

/// Makes the folder, and returns its real path.
pub fn prepare(folder: &Path) -> Result<PathBuf> {
    // Checked before anything is made in it, and again after.
    check(folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder))?;
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let folder = check(folder)?;
    ensure!(is_trusted(&fs::metadata(&folder)?), "other users can write to it");
    Ok(folder)
}

/// The folder's real path, if it is safe and the dynamic linker can load from it.
fn check(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize()?;
    ensure!(
        !folder.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte)),
        "LD_PRELOAD cannot name it"
    );
    for ancestor in folder.ancestors() {
        let metadata = fs::metadata(ancestor)?;
        let is_closed = metadata.mode() & 0o022 == 0 || metadata.mode() & libc::S_ISVTX != 0;
        ensure!(
            has_trusted_owner(&metadata) && is_closed,
            "other users can change {}",
            ancestor.display()
        );
    }
    ensure!(!statvfs(&folder)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");
    Ok(folder)
}

pub fn make_runnable(file: &fs::File) -> std::io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o755))
}
