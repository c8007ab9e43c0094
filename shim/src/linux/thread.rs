//! The calling thread, and the process's other threads.

use crate::cpu::tls;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering};

const PTHREAD_CANCEL_DISABLE: i32 = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: i32, old: *mut i32) -> i32;
}

/// Defines the symbol `cuwhy_local`, which each CPU has its own way to reach.
macro_rules! define_local {
    () => {
        std::arch::global_asm!(
            ".pushsection .tbss, \"awT\", @nobits",
            ".balign 8",
            ".globl cuwhy_local",
            ".hidden cuwhy_local",
            ".type cuwhy_local, @object",
            "cuwhy_local:",
            ".zero {size}",
            ".popsection",
            size = const size_of::<Local>(),
        );
    };
}
pub(crate) use define_local;

/// The process that last called `vfork`.
pub static VFORK_PARENT: AtomicU32 = AtomicU32::new(0);

/// Gives `errno` back when it is dropped.
pub struct SavedErrno(i32);

impl SavedErrno {
    pub fn now() -> Self {
        // SAFETY: the location is always valid.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// While this lives, the thread runs no signal handler and cannot be cancelled.
pub struct Undisturbed {
    signals: MaybeUninit<libc::sigset_t>,
    cancellation: i32,
    _errno: SavedErrno,
}

impl Undisturbed {
    pub fn begin() -> Self {
        let mut saved =
            Self { signals: MaybeUninit::zeroed(), cancellation: 0, _errno: SavedErrno::now() };
        let mut all = MaybeUninit::uninit();
        // SAFETY: every pointer is valid, and `all` is filled before it is read.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            // A sandbox that emulates system calls through SIGSYS kills a thread that blocks it.
            libc::sigdelset(all.as_mut_ptr(), libc::SIGSYS);
            // On Linux this is `pthread_sigmask`, which glibc kept in libpthread before 2.32.
            libc::sigprocmask(libc::SIG_BLOCK, all.as_ptr(), saved.signals.as_mut_ptr());
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut saved.cancellation);
        }
        saved
    }
}

impl Drop for Undisturbed {
    fn drop(&mut self) {
        // SAFETY: these put back what `begin` saved.
        unsafe {
            pthread_setcancelstate(self.cancellation, &mut 0);
            libc::sigprocmask(libc::SIG_SETMASK, self.signals.as_ptr(), std::ptr::null_mut());
        }
    }
}

pub fn id() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

pub fn preemptions() -> u64 {
    super::process::usage(libc::RUSAGE_THREAD).ru_nivcsw as u64
}

pub fn has_ended(thread: u64) -> bool {
    // SAFETY: signal 0 is never delivered.
    let result = unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, 0) };
    result != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
}

/// Whether the thread is asleep on the futex at this address.
pub fn sleeps_on(thread: u64, futex: usize) -> bool {
    std::fs::read_to_string(format!("/proc/self/task/{thread}/syscall"))
        .is_ok_and(|call| call.starts_with(&format!("{} {futex:#x} ", libc::SYS_futex)))
}

/// A `vfork` child borrows its parent's memory, thread-local storage included.
#[cold]
pub fn is_vfork_child() -> bool {
    let is_child = std::process::id() != VFORK_PARENT.load(Ordering::Relaxed);
    tls::local().vforked.set(is_child);
    is_child
}

/// Whether a signal handler is running on its own stack, which may be tiny.
pub fn is_on_signal_stack() -> bool {
    let _errno = SavedErrno::now();
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: the pointer is valid, and zeros are a valid `stack_t`.
    unsafe {
        libc::syscall(libc::SYS_sigaltstack, 0, stack.as_mut_ptr());
        stack.assume_init().ss_flags & libc::SS_ONSTACK != 0
    }
}
