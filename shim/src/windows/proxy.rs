//! The driver's own exports, for a program that finds this library under the name `nvcuda.dll`.

use super::module::own_span;
use super::thread::SavedErrno;
use crate::cold;
use crate::cpu::thunks::{cuwhy_resolve, jump_through};
use crate::hooks::Owner;
use cuwhy_format::api::Symbol;
use cuwhy_format::api::status::{NO_DEVICE, NOT_FOUND};
use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering};
use windows_sys::Win32::Foundation::{HMODULE, MAX_PATH};
use windows_sys::Win32::System::LibraryLoader::{GetProcAddress, LoadLibraryW};
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;

#[repr(C)]
pub struct Export {
    target: AtomicPtr<()>,
    /// It ends in a zero.
    name: &'static str,
}

macro_rules! export {
    ($($name:ident)*) => { $(
        const _: () = {
            static EXPORT: Export =
                Export { target: AtomicPtr::new(cuwhy_resolve as _), name: concat!(stringify!($name), "\0") };

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                jump_through!(EXPORT)
            }
        };
    )* };
}
cuwhy_format::driver_symbols!(export);

/// By its whole path, since its name alone would find this library again.
fn real_driver() -> Option<HMODULE> {
    let mut folder = [0; MAX_PATH as usize];
    // SAFETY: the buffer has that length, and the path ends in a zero.
    let driver = unsafe {
        GetSystemDirectoryW(folder.as_mut_ptr(), MAX_PATH);
        let path = std::path::Path::new(&cuwhy_windows::from_wide(&folder)).join("nvcuda.dll");
        LoadLibraryW(cuwhy_windows::wide(path).as_ptr())
    };
    (!driver.is_null() && driver.addr() != own_span().start).then_some(driver)
}

extern "C" fn refuse<const STATUS: u32>() -> u32 {
    STATUS
}

/// Loading the driver hooks its exports, so what is found there is recorded. So is a refusal.
pub extern "C" fn resolve(export: &Export) -> usize {
    let (_error, driver) = (SavedErrno::now(), real_driver());
    let name = CStr::from_bytes_with_nul(export.name.as_bytes()).unwrap_or_default();
    // SAFETY: the driver is loaded, and the name is a C string.
    let real = driver.and_then(|driver| unsafe { GetProcAddress(driver, name.as_ptr().cast()) });
    let target = real.map(|real| real as usize).unwrap_or_else(|| {
        let refusal =
            if driver.is_some() { refuse::<NOT_FOUND> } else { refuse::<NO_DEVICE> } as usize;
        let wrap = |shared: &mut cold::Shared| {
            shared.hooks.wrap(
                Symbol::parse(name.to_str().ok()?)?,
                refusal,
                Owner::MAX,
                &mut Default::default(),
            )
        };
        cold::with(wrap).unwrap_or(refusal)
    });
    export.target.store(target as _, Ordering::Release);
    target
}
