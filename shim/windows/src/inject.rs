//! Has a process that was started suspended load a library.

use crate::{check, owned, system_function, wide};
use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};
use windows_sys::Win32::Foundation::{HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Diagnostics::Debug::WriteProcessMemory;
use windows_sys::Win32::System::Memory::{MEM_COMMIT, MEM_RESERVE, PAGE_READWRITE, VirtualAllocEx};
use windows_sys::Win32::System::Threading::*;

/// The first thread loads it, after the libraries that the program imports have started and before
/// the program's own code does. `path` ends in a zero.
pub fn library(process: BorrowedHandle, thread: BorrowedHandle, path: &[u16]) -> io::Result<()> {
    let (process, bytes, mut is_32_bit) = (process.as_raw_handle(), size_of_val(path), 0);
    // A system library has one address in all 64-bit processes.
    let load = system_function(c"kernel32.dll", c"LoadLibraryW").ok_or(io::ErrorKind::NotFound)?;
    // `QueueUserAPC` would pass on our activation context, which means nothing in another process.
    type Queue = unsafe extern "system" fn(HANDLE, usize, usize, usize, usize) -> i32;
    let queue =
        system_function(c"ntdll.dll", c"NtQueueApcThread").ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: the handles and pointers are valid, and `LoadLibraryW` ignores an APC's other arguments.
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
        match std::mem::transmute::<usize, Queue>(queue)(
            thread.as_raw_handle(),
            load,
            room.addr(),
            0,
            0,
        ) {
            0 => Ok(()),
            status => Err(io::Error::other(format!("status {status:#X}"))),
        }
    }
}

/// An event through which the library tells the launcher that it has been loaded.
pub struct Receipt(OwnedHandle);

impl Receipt {
    pub fn of(pid: u32) -> io::Result<Self> {
        let name = wide(format!("cuwhy-loaded-{pid}"));
        // SAFETY: the name ends in a zero, and the handle is new.
        unsafe { owned(CreateEventW(std::ptr::null(), 1, 0, name.as_ptr())) }.map(Self)
    }

    pub fn sign(self) {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }

    pub fn is_signed(&self) -> bool {
        // SAFETY: the handle is open, and the wait returns at once.
        unsafe { WaitForSingleObject(self.0.as_raw_handle(), 0) == WAIT_OBJECT_0 }
    }
}
