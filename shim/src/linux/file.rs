//! The mapping of the trace's file. No descriptor stays open, so the program sees none and can
//! close none.

use super::memory;
use memmap2::{Advice, MmapOptions, MmapRaw};
use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

pub const CAN_MOVE_MAPPED: bool = true;

pub fn make_folder(path: &Path, share: bool) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(if share { 0o777 } else { 0o700 }).create(path)
}

pub fn create_new(path: &Path, share: bool) -> io::Result<File> {
    let mode = if share { 0o666 } else { 0o600 };
    open_to_write(OpenOptions::new().read(true).create_new(true).mode(mode), path)
}

/// Never as a standard descriptor that the program has closed and still writes to.
fn open_to_write(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    // SAFETY: it only asks.
    let closed = (0..3).filter(|fd| unsafe { libc::fcntl(*fd, libc::F_GETFD) } < 0).count();
    // Reads and writes fail on these as they do on a closed descriptor.
    let placeholder = |_| OpenOptions::new().read(true).custom_flags(libc::O_PATH).open("/");
    let _placeholders = (0..closed).map(placeholder).collect::<io::Result<Vec<_>>>()?;
    options.write(true).open(path)
}

/// How much may be mapped: under `ulimit -v`, little enough to leave the rest to the program.
pub fn address_space() -> usize {
    limit(libc::RLIMIT_AS).map_or(usize::MAX, |bytes| (bytes / 64) as usize)
}

fn limit(resource: libc::__rlimit_resource_t) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid.
    (unsafe { libc::getrlimit(resource, &mut limit) } == 0).then_some(limit.rlim_cur)
}

/// Going past the limit would raise SIGXFSZ.
pub fn may_grow_to(length: usize) -> bool {
    limit(libc::RLIMIT_FSIZE).is_some_and(|most| length as u64 <= most)
}

pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

pub struct Mapping(MmapRaw);

impl Mapping {
    pub fn new(file: File, most_bytes: usize) -> io::Result<Self> {
        // The mapping keeps the lock, so a reader can tell whether the process is still alive.
        let _ = file.try_lock();
        let mapping = MmapOptions::new().len(most_bytes).map_raw(&file)?;
        if memory::kernel_wipes_on_fork() {
            let _ = mapping.advise(Advice::DontFork);
        }
        Ok(Self(mapping))
    }

    pub fn file(&self, path: &Path) -> io::Result<File> {
        open_to_write(&mut OpenOptions::new(), path)
    }

    /// Faults in a part that has just been written, so that the hot path does not. Linux can from
    /// 5.14; before that, the first touch of each page does it.
    pub fn extend(&mut self, offset: usize, bytes: usize) -> bool {
        let result = self.0.advise_range(Advice::PopulateWrite, offset, bytes);
        result.err().is_none_or(|error| error.raw_os_error() == Some(libc::EINVAL))
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(offset)
    }
}
