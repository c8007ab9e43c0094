//! The few things about files in which Linux and Windows differ.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

#[cfg(unix)]
mod system {
    use std::fs::{DirBuilder, File};
    use std::io;
    use std::os::unix::ffi::OsStringExt;
    use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
    use std::path::{Path, PathBuf};

    pub use std::os::fd::AsFd as Stream;

    pub fn open_at_once(path: &Path) -> io::Result<File> {
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
    }

    pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        file.read_at(bytes, offset)
    }

    pub fn create_new(path: &Path, share: bool) -> io::Result<File> {
        File::options()
            .write(true)
            .create_new(true)
            .mode(if share { 0o666 } else { 0o600 })
            .open(path)
    }

    pub fn make_folder(path: &Path, share: bool, and_parents: bool) -> io::Result<()> {
        DirBuilder::new()
            .recursive(and_parents)
            .mode(if share { 0o777 } else { 0o700 })
            .create(path)
    }

    pub fn path_from(bytes: &[u8]) -> PathBuf {
        std::ffi::OsString::from_vec(bytes.into()).into()
    }

    pub fn copy_of(stream: &impl Stream) -> io::Result<File> {
        Ok(stream.as_fd().try_clone_to_owned()?.into())
    }
}

#[cfg(windows)]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::windows::fs::FileExt;
    use std::path::{Path, PathBuf};

    pub use cuwhy_windows::private::{create_new, make_folder};
    pub use std::os::windows::io::AsHandle as Stream;

    pub fn open_at_once(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        file.seek_read(bytes, offset)
    }

    pub fn path_from(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).as_ref().into()
    }

    pub fn copy_of(stream: &impl Stream) -> io::Result<File> {
        Ok(stream.as_handle().try_clone_to_owned()?.into())
    }
}

pub use system::{Stream, copy_of, path_from, read_at};
/// What these make is for its owner alone, unless it is to be shared.
pub use system::{create_new, make_folder};

/// Opens a regular file, and never blocks on a pipe that stands in its place.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = system::open_at_once(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// Reads an option that names a folder.
pub fn readable_folder(path: &str) -> io::Result<PathBuf> {
    std::fs::read_dir(path).map(|_| path.into())
}
