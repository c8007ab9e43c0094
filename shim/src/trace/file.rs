//! The trace's file: where it is, how it grows, and how it reaches the user's folder.

use crate::os::file::{CAN_MOVE_MAPPED, Mapping, create_new, make_folder, may_grow_to};
use crate::os::placement;
use cuwhy_format::layout::{ELSEWHERE, EXTENSION};
use once_cell::race::OnceBox;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// The program may need the disk too. It keeps this much, or half of a small one.
const SPARE_BYTES: u64 = 256 << 20;

const LONGEST_WRITE: usize = 256 << 10;

pub struct TraceFile {
    pub mapping: Mapping,
    most_bytes: usize,
    path: PathBuf,
    /// Where the user wants the trace, if that is not where it is mapped.
    destination: Option<PathBuf>,
    share: bool,
    length: usize,
}

impl TraceFile {
    /// Leaves an empty file behind if it gets that far, which tells the reader of the attempt.
    pub fn create(folder: &Path, id: u64, most_bytes: usize, share: bool) -> io::Result<Self> {
        make_folder(folder, share)?;
        let name = format!("{}-{id:016x}.{EXTENSION}", std::process::id());
        let mut path = folder.join(&name);
        let mut file = create_new(&path, share)?;
        let mut destination = None;
        if !placement::is_safe_to_map(folder) {
            let (local_file, local) = placement::local_folders()
                .map(|folder| folder.join(&name))
                .find_map(|local| Some((create_new(&local, share).ok()?, local)))
                .ok_or(io::ErrorKind::Unsupported)?;
            let pointer = [ELSEWHERE, local.as_os_str().as_encoded_bytes()].concat();
            if may_grow_to(pointer.len()) {
                file.write_all(&pointer)?;
            }
            destination = Some(std::mem::replace(&mut path, local));
            file = local_file;
        }
        let mapping = Mapping::new(file, most_bytes)?;
        Ok(Self { mapping, most_bytes, path, destination, share, length: 0 })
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
        let length = Some(self.length + bytes).filter(|length| *length <= self.most_bytes)?;
        may_grow_to(length).then_some(())?;
        let file = self.mapping.file(&self.path).ok()?;
        if self.append_zeros(&file, bytes).is_err() || !self.mapping.extend(self.length, bytes) {
            let _ = file.set_len(self.length as u64);
            return None;
        }
        self.length = length;
        Some(())
    }

    /// Writing takes the space, and makes pages four times faster than faulting in a hole does.
    fn append_zeros(&self, mut file: &File, bytes: usize) -> io::Result<()> {
        static ZEROS: OnceBox<Vec<u8>> = OnceBox::new();
        let zeros = ZEROS.get_or_init(|| Box::new(vec![0; LONGEST_WRITE]));
        file.seek(SeekFrom::Start(self.length as u64))?;
        (0..bytes)
            .step_by(LONGEST_WRITE)
            .try_for_each(|done| file.write_all(&zeros[..LONGEST_WRITE.min(bytes - done)]))
    }

    /// Moves a trace that was recorded on a local disk to the user's folder.
    pub fn deliver(&self) -> io::Result<()> {
        let Some(destination) =
            self.destination.as_ref().filter(|_| CAN_MOVE_MAPPED && may_grow_to(self.length))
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
