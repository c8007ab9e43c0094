//! The files that the command carries inside it, and a safe place to put them.
//!
//! Code that is preloaded runs with the program's rights, so no other user may be able to change
//! any folder on the way to it.

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

static SHIM: &[u8] = built!("libcuwhy_shim.so");
static SIMULATED_DRIVER: &[u8] = built!("libcuwhy_simulated_driver.so");
static TEST_APPS: &[u8] = built!("cuwhy-test-apps");
pub const SHIM_NAME: &str = "libcuwhy.so";
const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("CUWHY_BUNDLE_DIGEST"));

pub fn shim() -> Result<PathBuf> {
    install(Path::new(SHIM_NAME), SHIM)
}

/// Puts the shim where the user wants it, and returns its absolute path.
pub fn write_shim(path: &Path) -> Result<PathBuf> {
    write(path, SHIM)?;
    Ok(std::path::absolute(path)?)
}

pub fn test_apps() -> Result<PathBuf> {
    install(Path::new("cuwhy-test-apps"), TEST_APPS)
}

/// A folder for `LD_LIBRARY_PATH` that holds the simulated driver alone.
pub fn simulated_driver() -> Result<PathBuf> {
    let driver = install(Path::new("simulated/libcuda.so.1"), SIMULATED_DRIVER)?;
    // cudarc tries this name first. A link keeps it one library, and may be there already.
    let _ = std::os::unix::fs::symlink("libcuda.so.1", driver.with_extension(""));
    Ok(driver.with_file_name(""))
}

fn places() -> impl Iterator<Item = PathBuf> {
    let user = geteuid();
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    // Root's children may drop their rights, and must still be able to read the library.
    let system = user.is_root().then(|| "/var/cache".into());
    let home = env::var_os("HOME").map(|home| Path::new(&home).join(".cache"));
    let caches = [chosen, system, home].into_iter().flatten().map(|cache| cache.join("cuwhy"));
    let shared = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
    caches.chain(shared.map(|shared| shared.join(format!("cuwhy-{user}"))))
}

fn install(name: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let mut refusals = Vec::new();
    for place in places() {
        match install_in(&place, name, bytes) {
            Ok(path) => return Ok(path),
            Err(error) => refusals.push(format!("{}: {error:#}", place.display())),
        }
    }
    Err(anyhow!(
        "found no safe place for cuwhy's library; set XDG_CACHE_HOME to a folder of your own ({})",
        refusals.join("; ")
    ))
}

fn is_trusted(metadata: &fs::Metadata) -> bool {
    [0, geteuid().as_raw()].contains(&metadata.uid())
}

fn install_in(place: &Path, name: &Path, bytes: &[u8]) -> Result<PathBuf> {
    ensure!(place.is_absolute(), "it is not an absolute path");
    let wanted = place.join(BUILD).join(name);
    let folder = wanted.parent().unwrap_or(place);
    // Checked before anything is made in it, and again after.
    check(folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder))?;
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let folder = check(folder)?;
    let path = folder.join(name.file_name().unwrap_or_default());
    let is_whole = |file: fs::Metadata| {
        file.is_file()
            && is_trusted(&file)
            && file.mode() & 0o022 == 0
            && file.len() == bytes.len() as u64
    };
    ensure!(fs::metadata(&folder)?.mode() & 0o022 == 0, "other users can write to it");
    if !fs::symlink_metadata(&path).is_ok_and(is_whole) {
        write(&path, bytes)?;
    }
    Ok(path)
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
            is_trusted(&metadata) && is_closed,
            "other users can change {}",
            ancestor.display()
        );
    }
    ensure!(!statvfs(&folder)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");
    Ok(folder)
}

/// Replaces the file in one step, so that programs which have the old one mapped keep it.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let folder = std::path::absolute(path)?.with_file_name("");
        let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(|error| error.kind())?;
        draft.write_all(bytes)?;
        draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
        draft.as_file().sync_data()?;
        Ok(draft.into_temp_path().persist(path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
