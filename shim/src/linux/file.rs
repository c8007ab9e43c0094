//! The trace's file and its mapping. No descriptor stays open, so the program sees none and can
//! close none.

use super::{memory, placement};
use cuwhy_format::layout::{ELSEWHERE, EXTENSION};
use memmap2::{Advice, MmapOptions, MmapRaw};
use once_cell::race::OnceBox;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The program may need the disk too. It keeps this much, or half of a small one.
const SPARE_BYTES: u64 = 256 << 20;

const LONGEST_WRITE: usize = 256 << 10;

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
fn may_grow_to(length: usize) -> bool {
    limit(libc::RLIMIT_FSIZE).is_some_and(|most| length as u64 <= most)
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
        let _ = file.try_lock();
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
        may_grow_to(length).then_some(())?;
        let file = open_to_write(&mut OpenOptions::new(), &self.path).ok()?;
        if self.append_zeros(&file, bytes).is_err() || !self.populate(bytes) {
            let _ = file.set_len(self.length as u64);
            return None;
        }
        self.length = length;
        Some(())
    }

    /// Writing takes the space, and makes pages four times faster than faulting in a hole does.
    fn append_zeros(&self, file: &File, bytes: usize) -> io::Result<()> {
        static ZEROS: OnceBox<Vec<u8>> = OnceBox::new();
        let zeros = ZEROS.get_or_init(|| Box::new(vec![0; LONGEST_WRITE]));
        (0..bytes).step_by(LONGEST_WRITE).try_for_each(|done| {
            file.write_all_at(
                &zeros[..LONGEST_WRITE.min(bytes - done)],
                (self.length + done) as u64,
            )
        })
    }

    /// Faults the pages in, so that the hot path does not. Linux can from 5.14; before that, the
    /// first touch of each page does it.
    fn populate(&self, bytes: usize) -> bool {
        let result = self.mapping.advise_range(Advice::PopulateWrite, self.length, bytes);
        result.err().is_none_or(|error| error.raw_os_error() == Some(libc::EINVAL))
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
