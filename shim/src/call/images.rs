//! Reads the image that the driver has just made a module of.

use cuwhy_format::definition::Code;
use cuwhy_scan::image::{self, ELF, ELF_HEADER_BYTES, FATBIN, FATBIN_HEADER_BYTES, WRAPPER};
use memmap2::Mmap;
use std::ffi::CStr;
use std::slice::from_raw_parts;

const PTX_HEADER_BYTES: usize = 4096;

/// # Safety
/// The driver must have accepted the image, and so its header's account of its length.
pub unsafe fn in_memory(start: *const u8) -> Option<Code> {
    // SAFETY: as the caller promises. Text is read only up to its end.
    unsafe {
        let opening = |start: *const u8| from_raw_parts(start, libc::strnlen(start.cast(), 4));
        let start = if opening(start) == WRAPPER {
            start.cast::<*const u8>().add(1).read_unaligned()
        } else {
            start
        };
        (!start.is_null()).then_some(())?;
        let length = match opening(start).try_into().ok()? {
            FATBIN => image::length(from_raw_parts(start, FATBIN_HEADER_BYTES))?,
            ELF => image::length(from_raw_parts(start, ELF_HEADER_BYTES))?,
            _ => libc::strnlen(start.cast(), PTX_HEADER_BYTES),
        };
        image::read(from_raw_parts(start, length))
    }
}

pub fn in_file(path: &CStr) -> Option<Code> {
    let path = std::path::Path::new(path.to_str().ok()?);
    let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
    // SAFETY: the driver has just read it, so the program relies on it not changing.
    image::read(&unsafe { Mmap::map(&file) }.ok()?)
}
