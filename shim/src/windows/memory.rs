//! Anonymous memory with special properties.

use std::ptr::{NonNull, null};
use windows_sys::Win32::System::Diagnostics::Debug::FlushInstructionCache;
use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// Allocations start at multiples of this.
const GRANULE: usize = 64 << 10;

/// Zeroed memory for a `T`, never freed. Windows has no `fork`.
pub fn wiped_on_fork<T>() -> Option<NonNull<T>> {
    // SAFETY: it has no preconditions.
    NonNull::new(
        unsafe { VirtualAlloc(null(), size_of::<T>(), MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE) }
            .cast(),
    )
}

#[cold]
pub fn is_readable(address: usize) -> bool {
    let (_error, mut region) =
        (super::thread::SavedErrno::now(), MEMORY_BASIC_INFORMATION::default());
    // SAFETY: the pointer is valid for that size.
    unsafe { VirtualQuery(address as _, &mut region, size_of_val(&region)) };
    region.State == MEM_COMMIT && region.Protect == PAGE_READWRITE
}

/// Runs `write` with the memory writable, and then restores its protection. Code may share its
/// pages, and stays executable.
///
/// # Safety
/// The range must be in one section of a loaded module.
pub unsafe fn with_writable(start: usize, bytes: usize, write: impl FnOnce()) -> Option<()> {
    let (start, mut usual) = (start as *const _, MEMORY_BASIC_INFORMATION::default());
    // SAFETY: as the caller promises.
    unsafe {
        VirtualQuery(start, &mut usual, size_of_val(&usual));
        let is_code = usual.Protect >= PAGE_EXECUTE && usual.Protect < PAGE_GUARD;
        let writable = if is_code { PAGE_EXECUTE_READWRITE } else { PAGE_READWRITE };
        (VirtualProtect(start, bytes, writable, &mut usual.Protect) != 0).then(write)?;
        VirtualProtect(start, bytes, usual.Protect, &mut 0);
    }
    Some(())
}

/// Memory for code, a little above other code.
pub struct Nearby(usize);

impl Nearby {
    pub fn holding(code: &[u8], above: usize, reach: usize) -> Option<Self> {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        let mut next = above.next_multiple_of(GRANULE);
        // SAFETY: a place that is taken is refused, and the one that is given has room for the code.
        unsafe {
            while next - above < reach
                && VirtualQuery(next as _, &mut region, size_of_val(&region)) != 0
            {
                let place =
                    VirtualAlloc(next as _, code.len(), MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
                if !place.is_null() {
                    let taken = Self(place.expose_provenance());
                    place.copy_from(code.as_ptr().cast(), code.len());
                    (VirtualProtect(place, code.len(), PAGE_EXECUTE_READ, &mut 0) != 0)
                        .then_some(())?;
                    FlushInstructionCache(GetCurrentProcess(), place, code.len());
                    return Some(taken);
                }
                next = (next + region.RegionSize).next_multiple_of(GRANULE);
            }
        }
        None
    }

    pub fn start(&self) -> usize {
        self.0
    }
}

impl Drop for Nearby {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and it is dropped only when no code jumps into it.
        unsafe { VirtualFree(self.0 as _, 0, MEM_RELEASE) };
    }
}
