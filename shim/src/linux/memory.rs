//! Anonymous memory with special properties.

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

static KERNEL_WIPES: AtomicBool = AtomicBool::new(false);

pub fn page_bytes() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn map(hint: usize, bytes: usize) -> Option<NonNull<u8>> {
    let (protection, flags) = (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    // SAFETY: without MAP_FIXED no existing mapping is touched.
    let start = unsafe { libc::mmap(hint as *mut _, bytes, protection, flags, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != MAP_FAILED)
}

/// Zeroed memory for a `T`, never freed, that any kind of forked child finds zeroed again.
pub fn wiped_on_fork<T>() -> Option<NonNull<T>> {
    let start = map(0, size_of::<T>())?;
    // SAFETY: the mapping is ours.
    let result =
        unsafe { libc::madvise(start.as_ptr().cast(), size_of::<T>(), libc::MADV_WIPEONFORK) };
    KERNEL_WIPES.store(result == 0, Ordering::Relaxed);
    Some(start.cast())
}

/// The kernel reads the new mask before it finds that there is no such way to apply one.
#[cold]
pub fn is_readable(address: usize) -> bool {
    let _errno = super::thread::SavedErrno::now();
    // SAFETY: it always fails, and changes nothing.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0, size_of::<u64>()) };
    std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}

/// Before Linux 4.14 only the C library's `fork` clears that memory, through our handler.
pub fn kernel_wipes_on_fork() -> bool {
    KERNEL_WIPES.load(Ordering::Relaxed)
}

/// Memory for code, close to other code.
pub struct Nearby(Range<usize>);

impl Nearby {
    /// Looks below the module first, because a program's heap grows upwards from its end.
    pub fn map(near: Range<usize>, reach: usize, bytes: usize) -> Option<Self> {
        let (step, start) = (1 << 20, near.start);
        let distances = || (step..reach).step_by(step);
        let below = distances().map_while(|distance| (start & !(step - 1)).checked_sub(distance));
        let above = distances().rev().map(|distance| (start & !(step - 1)) + distance);
        let hints = below.chain(above.take_while(|hint| *hint >= near.end));
        hints
            .filter_map(|hint| Self::at(hint, bytes))
            .find(|found| found.0.start.abs_diff(start) < reach)
    }

    /// At the hint if that is free, and otherwise wherever the kernel likes.
    pub fn at(hint: usize, bytes: usize) -> Option<Self> {
        let start = map(hint, bytes)?.as_ptr().expose_provenance();
        Some(Self(start..start + bytes))
    }

    fn start<T>(&self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0.start)
    }

    /// Lends the memory to `fill`, and leaves it executable. `None` if the system forbids that.
    /// Memory that `is_in_use` stays executable meanwhile, for the threads that are in it.
    pub fn fill<T: Code, R>(
        &mut self,
        is_in_use: bool,
        fill: impl FnOnce(&mut [T]) -> R,
    ) -> Option<R> {
        // SAFETY: the mapping is ours.
        let protect =
            |protection| unsafe { libc::mprotect(self.start(), self.0.len(), protection) } == 0;
        let meanwhile = PROT_READ | PROT_WRITE | if is_in_use { libc::PROT_EXEC } else { 0 };
        // Asked first, because `fill` gives out addresses in it.
        (protect(PROT_READ | libc::PROT_EXEC) && protect(meanwhile)).then_some(())?;
        // SAFETY: the mapping has that size, and any bytes are a valid `T`.
        let result = fill(unsafe {
            std::slice::from_raw_parts_mut(self.start(), self.0.len() / size_of::<T>())
        });
        crate::cpu::publish_code(self.0.clone());
        (protect(PROT_READ | libc::PROT_EXEC) || is_in_use).then_some(result)
    }
}

/// Machine code.
///
/// # Safety
/// Any bytes must be a valid one.
pub unsafe trait Code {}
// SAFETY: it is.
unsafe impl Code for crate::cpu::CounterLine {}
// SAFETY: it is.
unsafe impl Code for crate::cpu::trampoline::Trampoline {}

impl Drop for Nearby {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and it is dropped only when no code jumps into it.
        unsafe { libc::munmap(self.start(), self.0.len()) };
    }
}
