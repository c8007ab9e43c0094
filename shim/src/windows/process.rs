//! Facts about the process and its machine.

use super::thread::SavedErrno;
use once_cell::race::OnceBox;
use std::ffi::{CStr, OsString};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use windows_sys::Wdk::System::SystemServices::RtlGetVersion;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub(super) static AT_EXIT: OnceBox<extern "C" fn()> = OnceBox::new();
pub(super) static IS_ENDING: AtomicBool = AtomicBool::new(false);

pub fn host_and_system() -> (String, String) {
    let mut name = [0; 256];
    let mut version = OSVERSIONINFOW {
        dwOSVersionInfoSize: size_of::<OSVERSIONINFOW>() as u32,
        ..Default::default()
    };
    // SAFETY: the pointers are valid for those sizes.
    unsafe {
        GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &mut (name.len() as u32));
        RtlGetVersion(&mut version);
    }
    let OSVERSIONINFOW {
        dwMajorVersion: major, dwMinorVersion: minor, dwBuildNumber: build, ..
    } = version;
    (
        cuwhy_windows::from_wide(&name).to_string_lossy().into(),
        format!("Windows {major}.{minor}.{build} {}", std::env::consts::ARCH),
    )
}

pub fn arguments() -> Vec<String> {
    std::env::args_os().map(|argument| argument.to_string_lossy().into()).collect()
}

pub fn peak_rss_bytes() -> u64 {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the pointer is valid for that size.
    unsafe {
        K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size_of_val(&counters) as u32)
    };
    counters.PeakWorkingSetSize as u64
}

pub fn random_id() -> u64 {
    crate::cpu::clock::now().rotate_left(32) ^ super::clock::unix_ns()
}

fn variable(name: &CStr) -> Option<OsString> {
    let _error = SavedErrno::now();
    std::env::var_os(name.to_str().ok()?)
}

pub fn has_variable(name: &CStr) -> bool {
    variable(name).is_some_and(|value| !value.is_empty())
}

pub fn unset_variable(name: &CStr) {
    if let Some(name) = variable(name).and(name.to_str().ok()) {
        // SAFETY: on Windows it is safe on any thread.
        unsafe { std::env::remove_var(name) };
    }
}

pub fn variable_is(name: &CStr, value: &CStr) -> bool {
    variable(name).is_some_and(|found| found.as_encoded_bytes() == value.to_bytes())
}

/// It runs before any library, the driver among them, is told of the end.
pub fn at_exit(handler: extern "C" fn()) {
    AT_EXIT.get_or_init(|| Box::new(handler));
}

/// From here on the other threads may have been killed, whatever locks they held.
pub fn is_ending() -> bool {
    IS_ENDING.load(Relaxed)
}

/// Whether a GPU that is not in TCC mode has Windows' display driver model.
pub fn has_windows_gpu() -> bool {
    true
}

/// Windows does not say how long a job's CPU limit has held a process back.
pub enum Throttling {}

impl Throttling {
    pub fn start() -> Option<Self> {
        None
    }

    pub fn since_start_ns(&self) -> Option<u64> {
        match *self {}
    }
}
