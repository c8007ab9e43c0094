//! The calling thread, and the process's other threads.

use std::os::windows::io::AsRawHandle;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_PARAMETER, GetLastError, SetLastError, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Threading::*;

/// Gives the thread's last error back when it is dropped.
pub struct SavedErrno(u32);

impl SavedErrno {
    pub fn now() -> Self {
        // SAFETY: it has no preconditions.
        Self(unsafe { GetLastError() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { SetLastError(self.0) };
    }
}

/// Nothing interrupts a thread on Windows, so there is only its last error to keep.
pub struct Undisturbed {
    _error: SavedErrno,
}

impl Undisturbed {
    pub fn begin() -> Self {
        Self { _error: SavedErrno::now() }
    }
}

pub fn id() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { GetCurrentThreadId() }.into()
}

pub fn has_ended(thread: u64) -> bool {
    // SAFETY: the handle is new, and the wait returns at once.
    unsafe {
        match cuwhy_windows::owned(OpenThread(THREAD_SYNCHRONIZE, 0, thread as u32)) {
            Ok(thread) => WaitForSingleObject(thread.as_raw_handle(), 0) == WAIT_OBJECT_0,
            Err(error) => error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32),
        }
    }
}

// Windows has no cheap answer to the first two, and nothing like the others.

pub fn preemptions() -> u64 {
    0
}

pub fn sleeps_on(_thread: u64, _lock: usize) -> bool {
    false
}

pub fn is_vfork_child() -> bool {
    false
}

pub fn is_on_signal_stack() -> bool {
    false
}
