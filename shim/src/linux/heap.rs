//! A heap of the shim's own. The program's `malloc` may be starting up, or be the very code that
//! a signal handler interrupted.

use super::memory;
use crate::cold::lock_within;
use dlmalloc::Dlmalloc;
use parking_lot::Mutex;
use std::alloc::{GlobalAlloc, Layout};
use std::time::Duration;

/// From this size a block has a mapping of its own, so that a table which grows leaves nothing resident.
const LARGE_BYTES: usize = 64 << 10;

struct Heap(Mutex<Dlmalloc>);

#[global_allocator]
static HEAP: Heap = Heap(Mutex::new(Dlmalloc::new()));

// SAFETY: both honour the size and alignment, and the lock gives dlmalloc one caller at a time.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= LARGE_BYTES {
            return memory::map(0, layout.size()).map_or(std::ptr::null_mut(), |it| it.as_ptr());
        }
        let Some(mut heap) = lock_within(&self.0, Duration::MAX) else {
            return std::ptr::null_mut();
        };
        // SAFETY: the layout is valid.
        unsafe { heap.malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if layout.size() >= LARGE_BYTES {
            // SAFETY: `alloc` mapped it.
            unsafe { libc::munmap(pointer.cast(), layout.size()) };
        } else if let Some(mut heap) = lock_within(&self.0, Duration::MAX) {
            // SAFETY: the pointer came from `alloc` with this layout.
            unsafe { heap.free(pointer, layout.size(), layout.align()) }
        }
    }
}
