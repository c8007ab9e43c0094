//! Facts about the process and its machine.

use cuwhy_format::definition::{Process, text};
use cuwhy_format::privacy;
use std::ffi::CStr;
use std::mem::MaybeUninit;

pub fn describe() -> Process {
    let mut names = MaybeUninit::<libc::utsname>::zeroed();
    // SAFETY: the pointer is valid, and zeros are a valid `utsname`.
    let names = unsafe {
        libc::uname(names.as_mut_ptr());
        names.assume_init()
    };
    // SAFETY: the kernel ends each field with a zero.
    let field = |field: &[libc::c_char]| text(unsafe { CStr::from_ptr(field.as_ptr()) }.to_bytes());
    let command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let arguments = command.strip_suffix(&[0]).unwrap_or(&command).split(|byte| *byte == 0);
    Process {
        host: field(&names.nodename),
        rank: privacy::RANK_VARIABLES
            .iter()
            .find_map(|name| std::env::var(name).ok()?.parse().ok()),
        command: privacy::mask_command(
            arguments.map(|bytes| String::from_utf8_lossy(bytes).into()),
        ),
        os: format!(
            "{} {} {}",
            field(&names.sysname),
            field(&names.release),
            field(&names.machine)
        ),
        cpu: crate::cpu::name(),
        shim_version: env!("CARGO_PKG_VERSION").into(),
    }
}

pub fn peak_rss_bytes() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is valid, and zeros are a valid `rusage`.
    unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init().ru_maxrss as u64 * 1024
    }
}

pub fn random_id() -> u64 {
    let mut id = 0u64;
    // SAFETY: the pointer is valid for that length. If it fails, the clock still tells ids apart.
    unsafe {
        libc::syscall(libc::SYS_getrandom, &raw mut id, size_of::<u64>(), libc::GRND_NONBLOCK)
    };
    id ^ super::clock::unix_ns()
}
