//! The files that the command carries inside it.

use super::os::{DRIVER_NAME, SHIM_NAME, cache};
use anyhow::{Context, Result, anyhow, ensure};
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

static SHIM: &[u8] = built!("shim");
static SIMULATED_DRIVER: &[u8] = built!("driver");
static TEST_APPS: &[u8] = built!("apps");
/// What the shim is called where the user puts it.
pub const PROXY_NAME: &str = if cfg!(windows) { DRIVER_NAME } else { SHIM_NAME };
const SIMULATED: &str = "simulated";
const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("CUWHY_BUNDLE_DIGEST"));

pub fn shim() -> Result<PathBuf> {
    install(Path::new(SHIM_NAME), SHIM)
}

/// Puts the shim where the user wants it, and returns its absolute path.
pub fn write_shim(path: &Path) -> Result<PathBuf> {
    write(path, SHIM)?;
    Ok(std::path::absolute(path)?)
}

/// They find the simulated driver in that folder, if one is given.
pub fn test_apps(simulated: Option<&Path>) -> Result<Command> {
    // Windows looks beside a program before it looks in System32.
    let folder = Path::new(if cfg!(windows) && simulated.is_some() { SIMULATED } else { "" });
    let mut command =
        Command::new(install(&folder.join(format!("cuwhy-test-apps{EXE_SUFFIX}")), TEST_APPS)?);
    command.envs(simulated.filter(|_| cfg!(unix)).map(|folder| ("LD_LIBRARY_PATH", folder)));
    Ok(command)
}

/// The folder of the simulated driver, which holds no other library.
pub fn simulated_driver() -> Result<PathBuf> {
    let driver = install(&Path::new(SIMULATED).join(DRIVER_NAME), SIMULATED_DRIVER)?;
    // cudarc tries this name first. A link keeps it one library, and may be there already.
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(DRIVER_NAME, driver.with_extension(""));
    Ok(driver.with_file_name(""))
}

fn install(name: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let mut refusals = Vec::new();
    for place in cache::places() {
        match install_in(&place, name, bytes) {
            Ok(path) => return Ok(path),
            Err(error) => refusals.push(format!("{}: {error:#}", place.display())),
        }
    }
    Err(anyhow!(
        "found no safe place for cuwhy's library; set {} to a folder of your own ({})",
        cache::VARIABLE,
        refusals.join("; ")
    ))
}

fn install_in(place: &Path, name: &Path, bytes: &[u8]) -> Result<PathBuf> {
    ensure!(place.is_absolute(), "it is not an absolute path");
    let wanted = place.join(BUILD).join(name);
    let path = cache::prepare(wanted.parent().unwrap_or(place))?
        .join(name.file_name().unwrap_or_default());
    let is_whole = |file: fs::Metadata| {
        file.is_file() && cache::is_trusted(&file) && file.len() == bytes.len() as u64
    };
    let is_there = || fs::symlink_metadata(&path).is_ok_and(is_whole);
    // Windows refuses to replace a file that another cuwhy has just written and loaded.
    if !is_there()
        && let Err(error) = write(&path, bytes)
        && !is_there()
    {
        return Err(error);
    }
    Ok(path)
}

/// Replaces the file in one step, so that programs which have the old one mapped keep it.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let folder = std::path::absolute(path)?.with_file_name("");
        let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(|error| error.kind())?;
        draft.write_all(bytes)?;
        cache::make_runnable(draft.as_file())?;
        draft.as_file().sync_data()?;
        Ok(draft.into_temp_path().persist(path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
