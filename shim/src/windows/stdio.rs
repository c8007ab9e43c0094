//! Writes to the standard handles, and what those lead to.

use super::thread::SavedErrno;
use crate::console;
use cuwhy_format::layout::ConsoleKind;
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_TYPE_CHAR, FILE_TYPE_DISK, FILE_TYPE_PIPE, GetFileType,
};
use windows_sys::Win32::System::Console::*;

pub static REAL_WRITE: AtomicUsize = AtomicUsize::new(0);
/// `WriteConsoleA` and `WriteConsoleW`.
pub static REAL_CONSOLE: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];

pub fn standard(fd: i32) -> HANDLE {
    let _error = SavedErrno::now();
    // SAFETY: it has no preconditions.
    unsafe { GetStdHandle(if fd == 1 { STD_OUTPUT_HANDLE } else { STD_ERROR_HANDLE }) }
}

/// `write` returns its result, and whether that is a success. A write that succeeds is whole.
#[inline(always)]
fn timed(handle: HANDLE, count: u32, write: impl FnOnce() -> (i32, bool)) -> i32 {
    let (fd, mut result) = ((1..=2).find(|fd| standard(*fd) == handle).unwrap_or(0), 0);
    let mut error = None;
    let write = || {
        let succeeded;
        (result, succeeded) = write();
        error = Some(SavedErrno::now());
        if succeeded { count as isize } else { -1 }
    };
    console::timed(fd, write, || None);
    result
}

/// `NtWriteFile`, in which `WriteFile` ends, whichever C runtime or language calls that.
#[rustfmt::skip]
pub unsafe extern "system" fn write(
    file: HANDLE, a: usize, b: usize, c: usize, d: usize, bytes: usize, count: u32, e: usize, f: usize,
) -> i32 {
    type Write = unsafe extern "system" fn(HANDLE, usize, usize, usize, usize, usize, u32, usize, usize) -> i32;
    timed(file, count, || {
        // SAFETY: it is that function, with the caller's own arguments.
        let status = unsafe { transmute::<usize, Write>(REAL_WRITE.load(Relaxed))(file, a, b, c, d, bytes, count, e, f) };
        (status, status >= 0)
    })
}

/// Each character counts as a byte.
pub unsafe extern "system" fn write_console<const WIDE: usize>(
    console: HANDLE,
    text: usize,
    count: u32,
    written: usize,
    reserved: usize,
) -> i32 {
    type Write = unsafe extern "system" fn(HANDLE, usize, u32, usize, usize) -> i32;
    timed(console, count, || {
        // SAFETY: it is that function, with the caller's own arguments.
        let result = unsafe {
            transmute::<usize, Write>(REAL_CONSOLE[WIDE].load(Relaxed))(
                console, text, count, written, reserved,
            )
        };
        (result, result != 0)
    })
}

/// A handle is asked about only when it is new, because asking waits behind another thread's write.
#[cold]
pub fn kind_of(fd: i32) -> ConsoleKind {
    /// The handle, above the kind.
    static KNOWN: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
    let (handle, known) = (standard(fd), &KNOWN[fd as usize - 1]);
    if known.load(Relaxed) >> 8 != handle.addr() {
        // SAFETY: both only ask, and the pointer is valid.
        let kind = match unsafe { GetFileType(handle) } {
            FILE_TYPE_PIPE => ConsoleKind::Pipe,
            FILE_TYPE_DISK => ConsoleKind::File,
            // SAFETY: as above.
            FILE_TYPE_CHAR if unsafe { GetConsoleMode(handle, &mut 0) } != 0 => {
                ConsoleKind::Terminal
            }
            _ => ConsoleKind::Null,
        };
        known.store(handle.addr() << 8 | kind as usize, Relaxed);
    }
    ConsoleKind::ALL[known.load(Relaxed) & 0xff]
}
