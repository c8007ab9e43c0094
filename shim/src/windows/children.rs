//! Has the program's children load the library too.

use super::thread::SavedErrno;
use once_cell::race::OnceBox;
use std::os::windows::io::BorrowedHandle;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use windows_sys::Win32::Foundation::HANDLE;

/// How `CreateProcess` starts every thread, whatever its caller asked for.
const CREATE_SUSPENDED: usize = 1;

pub static REAL: AtomicUsize = AtomicUsize::new(0);
pub static LIBRARY: OnceBox<Vec<u16>> = OnceBox::new();

/// `NtCreateUserProcess`, in which every way to start a program ends.
#[rustfmt::skip]
pub unsafe extern "system" fn create(
    process: *mut HANDLE, thread: *mut HANDLE, a: usize, b: usize, c: usize, d: usize, e: usize,
    thread_flags: usize, f: usize, g: usize, h: usize,
) -> i32 {
    type Create = unsafe extern "system" fn(
        *mut HANDLE, *mut HANDLE, usize, usize, usize, usize, usize, usize, usize, usize, usize,
    ) -> i32;
    // SAFETY: it is that function, with the caller's own arguments. Success gives both handles.
    unsafe {
        let real = std::mem::transmute::<usize, Create>(REAL.load(Relaxed));
        let status = real(process, thread, a, b, c, d, e, thread_flags, f, g, h);
        if let Some(path) = LIBRARY.get().filter(|_| status >= 0 && thread_flags & CREATE_SUSPENDED != 0) {
            let _error = SavedErrno::now();
            let [process, thread] = [*process, *thread].map(|it| BorrowedHandle::borrow_raw(it));
            // A child that cannot be entered runs as it would have.
            let _ = cuwhy_windows::inject::library(process, thread, path);
        }
        status
    }
}
