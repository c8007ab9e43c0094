//! The trace's file and its mapping. No descriptor stays open, so the program sees none and can
//! close none.

use super::{memory, placement};
use cuwhy_format::layout::{ELSEWHERE, EXTENSION};
use memmap2::{Advice, MmapOptions, MmapRaw};
use std::ffi::CString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The program may need the disk too. It keeps this much, or half of a small one.
const SPARE_BYTES: u64 = 256 << 20;

pub struct TraceFile {
    mapping: MmapRaw,
    path: PathBuf,
    /// Where the user wants the trace, if that is not where it is mapped.
    destination: Option<PathBuf>,
    share: bool,
    length: usize,
}

fn create_new(path: &Path, share: bool) -> io::Result<File> {
    let mode = if share { 0o666 } else { 0o600 };
    OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(path)
}

/// Going past the limit would raise SIGXFSZ.
fn may_grow_to(length: usize) -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid.
    unsafe {
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) == 0 && length as u64 <= limit.rlim_cur
    }
}

impl TraceFile {
    /// Leaves an empty file behind if it gets that far, which tells the reader of the attempt.
    pub fn create(folder: &Path, id: u64, most_bytes: usize, share: bool) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(if share { 0o777 } else { 0o700 }).create(folder)?;
        let name = format!("{}-{id:016x}.{EXTENSION}", std::process::id());
        let mut path = folder.join(&name);
        let mut file = create_new(&path, share)?;
        let mut destination = None;
        if !placement::is_safe_to_map(folder) {
            let (local_file, local) = placement::local_folders()
                .map(|folder| folder.join(&name))
                .find_map(|local| Some((create_new(&local, share).ok()?, local)))
                .ok_or(io::ErrorKind::Unsupported)?;
            let pointer = [ELSEWHERE, local.as_os_str().as_bytes()].concat();
            if may_grow_to(pointer.len()) {
                file.write_all(&pointer)?;
            }
            destination = Some(std::mem::replace(&mut path, local));
            file = local_file;
        }
        // The mapping keeps the lock, so a reader can tell whether the process is still alive.
        let _ = file.try_lock_shared();
        let mapping = MmapOptions::new().len(most_bytes).map_raw(&file)?;
        if memory::kernel_wipes_on_fork() {
            let _ = mapping.advise(Advice::DontFork);
        }
        Ok(Self { mapping, path, destination, share, length: 0 })
    }

    pub fn start(&self) -> *mut u8 {
        self.mapping.as_mut_ptr()
    }

    /// How many bytes of the mapping are safe to touch.
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn leaves_room(&self, bytes: usize) -> bool {
        placement::space(&self.path)
            .is_none_or(|(free, total)| free >= bytes as u64 + SPARE_BYTES.min(total / 2))
    }

    /// Reserves more of the file, or changes nothing.
    pub fn grow(&mut self, bytes: usize) -> Option<()> {
        let length = Some(self.length + bytes).filter(|length| *length <= self.mapping.len())?;
        let path = CString::new(self.path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the path is a C string.
        let resize = |length: usize| unsafe { libc::truncate(path.as_ptr(), length as i64) == 0 };
        (may_grow_to(length) && resize(length)).then_some(())?;
        if !self.populate(bytes) {
            resize(self.length);
            return None;
        }
        self.length = length;
        Some(())
    }

    /// Has the kernel fault the pages in. Where we would get SIGBUS, it gets an error.
    fn populate(&self, bytes: usize) -> bool {
        match self.mapping.advise_range(Advice::PopulateWrite, self.length, bytes) {
            Ok(()) => true,
            // Before Linux 5.14, any call that writes through a pointer will do.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                (self.length..self.length + bytes).step_by(memory::page_bytes()).all(|offset| {
                    let word = self.start().wrapping_add(offset).cast::<u32>();
                    // SAFETY: the word is ours and unused; we touch it once the kernel has.
                    unsafe {
                        (libc::syscall(libc::SYS_getcpu, word, 0, 0) == 0).then(|| word.write(0))
                    }
                    .is_some()
                })
            }
            Err(_) => false,
        }
    }

    /// Moves a trace that was recorded on a local disk to the user's folder.
    pub fn deliver(&self) -> io::Result<()> {
        let Some(destination) = self.destination.as_ref().filter(|_| may_grow_to(self.length))
        else {
            return Ok(());
        };
        let partial = destination.with_extension("partial");
        let mut copy = create_new(&partial, self.share)?;
        io::copy(&mut File::open(&self.path)?.take(self.length as u64), &mut copy)
            .and_then(|_| copy.sync_data())
            .and_then(|()| fs::rename(&partial, destination))
            .inspect_err(|_| drop(fs::remove_file(&partial)))?;
        fs::remove_file(&self.path)
    }
}
