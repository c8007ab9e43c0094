//! What the shim, the command and the simulated driver all need of Windows.

#![cfg(windows)]

pub mod inject;
pub mod private;
pub mod processes;

use std::ffi::{CStr, OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use windows_sys::Win32::Foundation::{FILETIME, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

/// With a zero at its end.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// Up to the first zero.
pub fn from_wide(text: &[u16]) -> OsString {
    OsString::from_wide(text.split(|unit| *unit == 0).next().unwrap_or_default())
}

/// Turns a `BOOL` into a result.
pub fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// It must be what a function that opens a handle has just returned.
pub unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: as the caller promises.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// A function of a system library that is loaded already.
pub fn system_function(library: &CStr, name: &CStr) -> Option<usize> {
    // SAFETY: both are C strings.
    unsafe {
        let library = Some(GetModuleHandleA(library.as_ptr().cast())).filter(|it| !it.is_null())?;
        Some(GetProcAddress(library, name.as_ptr().cast())? as usize)
    }
}

/// When it was created, and its CPU time, both in nanoseconds. `ask` is `GetProcessTimes` or
/// `GetThreadTimes`.
#[allow(clippy::not_unsafe_ptr_arg_deref)]
pub fn times(
    ask: unsafe extern "system" fn(
        HANDLE,
        *mut FILETIME,
        *mut FILETIME,
        *mut FILETIME,
        *mut FILETIME,
    ) -> i32,
    handle: HANDLE,
) -> Option<(u64, u64)> {
    let mut times = [FILETIME::default(); 4];
    let [created, exited, kernel, user] = times.each_mut().map(std::ptr::from_mut);
    // SAFETY: the pointers are valid, and a bad handle only fails.
    check(unsafe { ask(handle, created, exited, kernel, user) }).ok()?;
    let [created, _, kernel, user] = times.map(|it| {
        (u64::from(it.dwHighDateTime) << 32 | u64::from(it.dwLowDateTime)).wrapping_mul(100)
    });
    Some((created, kernel + user))
}
