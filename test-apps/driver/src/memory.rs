//! Allocations and copies.

use crate::device::MEMORY_BYTES;
use crate::state::{self, Handle, State};
use crate::status::*;
use crate::stream::{synchronize, take};
use std::alloc::{Layout, alloc_zeroed, dealloc};

const PINNED_BYTES_PER_NS: u64 = 50;
/// A slow machine's, so that it stands out from the copy that the host really makes.
const PAGEABLE_BYTES_PER_NS: u64 = 4;
const COPY_CALL_NS: u64 = 2000;
/// Smaller allocations come out of pages that the driver has already.
const PAGE_BYTES: usize = 2 << 20;
const MAP_PAGES_NS: u64 = 100_000;
const POINTER_MEMORY_TYPE: u32 = 2;

pub struct Allocation {
    bytes: usize,
    is_pinned: bool,
}

fn layout(bytes: usize) -> Result<Layout> {
    Layout::from_size_align(bytes, 16).map_err(|_| OUT_OF_MEMORY)
}

impl State {
    fn allocation(&self, address: u64, bytes: usize) -> Option<&Allocation> {
        let (start, found) = self.memory.range(..=address).next_back()?;
        ((address - start) as usize)
            .checked_add(bytes)
            .filter(|end| *end <= found.bytes)
            .and(Some(found))
    }

    /// The host's view of a range of device memory.
    pub fn range(&self, address: u64, bytes: usize) -> Option<*mut u8> {
        self.allocation(address, bytes).and(Some(address as *mut u8))
    }
}

fn map_pages(bytes: usize) {
    take(if bytes >= PAGE_BYTES { MAP_PAGES_NS } else { 0 });
}

fn allocate(bytes: usize, is_pinned: bool) -> Result<u64> {
    let mut state = state::in_context()?;
    if bytes == 0 {
        return Err(INVALID_VALUE.because("An allocation cannot be empty"));
    }
    (bytes <= MEMORY_BYTES - state.memory.values().map(|it| it.bytes).sum::<usize>())
        .then_some(())
        .ok_or(OUT_OF_MEMORY)?;
    // SAFETY: the size is not zero.
    let address =
        Some(unsafe { alloc_zeroed(layout(bytes)?) } as u64).filter(|address| *address != 0);
    state.memory.insert(address.ok_or(OUT_OF_MEMORY)?, Allocation { bytes, is_pinned });
    map_pages(bytes);
    address.ok_or(OUT_OF_MEMORY)
}

fn free(address: u64) -> Result {
    synchronize(|state| Ok(state.all_done()))?;
    let bytes = state::in_context()?.memory.remove(&address).ok_or(INVALID_VALUE)?.bytes;
    map_pages(bytes);
    // SAFETY: `allocate` made it with this layout.
    unsafe { dealloc(address as *mut u8, layout(bytes)?) };
    Ok(())
}

/// Runs `change` on device memory, and keeps the stream busy for as long as a transfer would.
/// `host` is the other end, or null for a fill.
fn transfer(
    device: u64,
    host: *const u8,
    bytes: usize,
    stream: Handle,
    change: impl FnOnce(*mut u8),
) -> Result {
    let mut state = state::in_context()?;
    change(
        state
            .range(device, bytes)
            .ok_or(INVALID_VALUE.because("The range is outside the allocation"))?,
    );
    let is_pageable = !host.is_null() && state.allocation(host as u64, bytes).is_none();
    take(COPY_CALL_NS);
    state.stream(stream)?.occupy(
        bytes as u64 / if is_pageable { PAGEABLE_BYTES_PER_NS } else { PINNED_BYTES_PER_NS },
    );
    Ok(())
}

fn and_wait(result: Result) -> Result {
    result.and_then(|()| synchronize(|state| Ok(state.all_done())))
}

exports! {
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize) { put(address, allocate(bytes, false)?) }
    fn cuMemHostAlloc(address: *mut u64, bytes: usize, _: u32) { put(address, allocate(bytes, true)?) }
    fn cuMemFree_v2(address: u64) { free(address) }
    fn cuMemFreeHost(address: u64) { free(address) }

    fn cuPointerGetAttributes(count: u32, which: *const u32, values: *const *mut u32, pointer: u64) {
        (count == 1 && which.as_ref() == Some(&POINTER_MEMORY_TYPE)).then_some(()).ok_or(INVALID_VALUE)?;
        let kind = state::lock().allocation(pointer, 1).map_or(0, |found| if found.is_pinned { 1 } else { 2 });
        put(*values.as_ref().ok_or(INVALID_VALUE)?, kind)
    }

    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize) {
        and_wait(transfer(to, from, bytes, 0, |to| to.copy_from(from, bytes)))
    }

    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize) {
        and_wait(transfer(from, to, bytes, 0, |from| to.copy_from(from, bytes)))
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle) {
        transfer(to, from, bytes, stream, |to| to.copy_from(from, bytes))
    }

    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle) {
        transfer(from, to, bytes, stream, |from| to.copy_from(from, bytes))
    }

    fn cuMemsetD8_v2(to: u64, value: u8, bytes: usize) {
        transfer(to, std::ptr::null(), bytes, 0, |to| to.write_bytes(value, bytes))
    }

    fn cuMemsetD8Async(to: u64, value: u8, bytes: usize, stream: Handle) {
        transfer(to, std::ptr::null(), bytes, stream, |to| to.write_bytes(value, bytes))
    }
}
