//! A heap of the shim's own. The program's `malloc` may be starting up, or be the very code that
//! a signal handler interrupted.

use crate::cold::lock_within;
use dlmalloc::Dlmalloc;
use parking_lot::Mutex;
use std::alloc::{GlobalAlloc, Layout};
use std::time::Duration;

struct Heap(Mutex<Dlmalloc>);

#[global_allocator]
static HEAP: Heap = Heap(Mutex::new(Dlmalloc::new()));

// SAFETY: dlmalloc honours the size and alignment, and the lock gives it one caller at a time.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(mut heap) = lock_within(&self.0, Duration::MAX) else {
            return std::ptr::null_mut();
        };
        // SAFETY: the layout is valid.
        unsafe { heap.malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if let Some(mut heap) = lock_within(&self.0, Duration::MAX) {
            // SAFETY: the pointer came from `alloc` with this layout.
            unsafe { heap.free(pointer, layout.size(), layout.align()) }
        }
    }
}
