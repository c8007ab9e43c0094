//! Facts about the process and its machine.

pub use super::cgroup::Throttling;
use cuwhy_format::definition::text;
use std::ffi::CStr;
use std::mem::MaybeUninit;

// Before 2.25, glibc remembers the id, and gives the parent's to the child of a raw `clone`. So
// inside the shim, `std::process::id` included, `getpid` asks the kernel.
std::arch::global_asm!(".globl getpid", ".hidden getpid", ".set getpid, {}", sym uncached_id);

extern "C" fn uncached_id() -> libc::pid_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::syscall(libc::SYS_getpid) as libc::pid_t }
}

pub fn host_and_system() -> (String, String) {
    let mut names = MaybeUninit::<libc::utsname>::zeroed();
    // SAFETY: the pointer is valid, and zeros are a valid `utsname`.
    let names = unsafe {
        libc::uname(names.as_mut_ptr());
        names.assume_init()
    };
    // SAFETY: the kernel ends each field with a zero.
    let field = |field: &[libc::c_char]| text(unsafe { CStr::from_ptr(field.as_ptr()) }.to_bytes());
    let system = [&names.sysname, &names.release, &names.machine].map(|it| field(it));
    (field(&names.nodename), system.join(" "))
}

pub fn arguments() -> Vec<String> {
    let command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let arguments = command.strip_suffix(&[0]).unwrap_or(&command).split(|byte| *byte == 0);
    arguments.map(|bytes| String::from_utf8_lossy(bytes).into()).collect()
}

pub(super) fn usage(who: libc::c_int) -> libc::rusage {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is valid, and zeros are a valid `rusage`.
    unsafe {
        libc::getrusage(who, usage.as_mut_ptr());
        usage.assume_init()
    }
}

pub fn peak_rss_bytes() -> u64 {
    usage(libc::RUSAGE_SELF).ru_maxrss as u64 * 1024
}

pub fn random_id() -> u64 {
    let mut id = 0u64;
    // SAFETY: the pointer is valid for that length. If it fails, the clock still tells ids apart.
    unsafe {
        libc::syscall(libc::SYS_getrandom, &raw mut id, size_of::<u64>(), libc::GRND_NONBLOCK)
    };
    id ^ super::clock::unix_ns()
}

fn variable(name: &CStr) -> Option<&CStr> {
    // SAFETY: `getenv` gives null or a C string, which the driver is reading just now too.
    unsafe { libc::getenv(name.as_ptr()).as_ref().map(|value| CStr::from_ptr(value)) }
}

pub fn has_variable(name: &CStr) -> bool {
    variable(name).is_some_and(|value| !value.is_empty())
}

pub fn unset_variable(name: &CStr) {
    if variable(name).is_some() {
        // SAFETY: the name is a C string. It frees nothing that another thread may be reading.
        unsafe { libc::unsetenv(name.as_ptr()) };
    }
}

pub fn variable_is(name: &CStr, value: &CStr) -> bool {
    variable(name) == Some(value)
}

/// It runs before the handlers that the driver and the runtime have registered so far.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler lives as long as the process.
    unsafe { libc::atexit(handler) };
}

/// Other threads run on to the very end.
pub fn is_ending() -> bool {
    false
}

/// Under WSL the GPU is Windows', and has its display driver model.
pub fn has_windows_gpu() -> bool {
    let _errno = super::thread::SavedErrno::now();
    // SAFETY: the path is a C string.
    unsafe { libc::access(c"/dev/dxg".as_ptr(), libc::F_OK) == 0 }
}
