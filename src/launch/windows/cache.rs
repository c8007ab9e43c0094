//! A safe place for the files that the command carries: the user's own profile.

use crate::files::make_folder;
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

pub const VARIABLE: &str = "LOCALAPPDATA";

pub fn places() -> impl Iterator<Item = PathBuf> {
    std::env::var_os(VARIABLE).map(|folder| Path::new(&folder).join("cuwhy")).into_iter()
}

/// Makes the folder, and returns its path.
pub fn prepare(folder: &Path) -> Result<PathBuf> {
    make_folder(folder, false, true)?;
    ensure!(folder.is_dir(), "it is not a folder");
    Ok(folder.into())
}

pub fn is_trusted(_: &fs::Metadata) -> bool {
    true
}

pub fn make_runnable(_: &fs::File) -> std::io::Result<()> {
    Ok(())
}
