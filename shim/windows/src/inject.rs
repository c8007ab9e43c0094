//! Has a process that was started suspended load a library.

use crate::{check, system_function};
use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use windows_sys::Win32::System::Diagnostics::Debug::WriteProcessMemory;
use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEM_RESERVE, PAGE_READWRITE, VirtualAllocEx};
use windows_sys::Win32::System::Threading::{IsWow64Process, QueueUserAPC};

/// The first thread loads it, after the libraries that the program imports have started and before
/// the program's own code does. `path` ends in a zero.
pub fn library(process: BorrowedHandle, thread: BorrowedHandle, path: &[u16]) -> io::Result<()> {
    let (process, bytes, mut is_32_bit) = (process.as_raw_handle(), size_of_val(path), 0);
    // A system library has one address in all 64-bit processes.
    let load = system_function(c"kernel32.dll", c"LoadLibraryW").ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: the handles and pointers are valid, and `LoadLibraryW` takes one argument as an APC does.
    unsafe {
        check(IsWow64Process(process, &mut is_32_bit))?;
        (is_32_bit == 0).then_some(()).ok_or(io::ErrorKind::Unsupported)?;
        let room = VirtualAllocEx(
            process,
            std::ptr::null(),
            bytes,
            MEM_COMMIT | MEM_RESERVE,
            PAGE_READWRITE,
        );
        check((!room.is_null()).into())?;
        check(WriteProcessMemory(
            process,
            room,
            path.as_ptr().cast(),
            bytes,
            std::ptr::null_mut(),
        ))?;
        let load = std::mem::transmute::<usize, unsafe extern "system" fn(usize)>(load);
        check(QueueUserAPC(Some(load), thread.as_raw_handle(), room.addr()) as i32)
    }
}
