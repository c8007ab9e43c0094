//! Allocations and copies.

use crate::device::MEMORY_BYTES;
use crate::state::{self, Handle, State};
use crate::status::*;
use crate::stream::{now, synchronize};
use std::alloc::{Layout, alloc_zeroed, dealloc};

const BYTES_PER_NS: u64 = 25;

fn layout(bytes: usize) -> Result<Layout> {
    Layout::from_size_align(bytes, 16).map_err(|_| OUT_OF_MEMORY)
}

impl State {
    /// The host's view of a range of device memory.
    pub fn range(&self, address: u64, bytes: usize) -> Option<*mut u8> {
        let (start, length) = self.memory.range(..=address).next_back()?;
        ((address - start) as usize).checked_add(bytes).filter(|end| end <= length)?;
        Some(address as *mut u8)
    }
}

fn allocate(bytes: usize) -> Result<u64> {
    let mut state = state::in_context()?;
    if bytes == 0 {
        return Err(INVALID_VALUE.because("An allocation cannot be empty"));
    }
    (bytes <= MEMORY_BYTES - state.memory.values().sum::<usize>())
        .then_some(())
        .ok_or(OUT_OF_MEMORY)?;
    // SAFETY: the size is not zero.
    let address =
        Some(unsafe { alloc_zeroed(layout(bytes)?) } as u64).filter(|address| *address != 0);
    state.memory.insert(address.ok_or(OUT_OF_MEMORY)?, bytes);
    address.ok_or(OUT_OF_MEMORY)
}

fn free(address: u64) -> Result {
    synchronize(|state| Ok(state.all_done()))?;
    let bytes = state::in_context()?.memory.remove(&address).ok_or(INVALID_VALUE)?;
    // SAFETY: `allocate` made it with this layout.
    unsafe { dealloc(address as *mut u8, layout(bytes)?) };
    Ok(())
}

/// Runs `change` on device memory, and keeps the stream busy for as long as a transfer would.
fn transfer(device: u64, bytes: usize, stream: Handle, change: impl FnOnce(*mut u8)) -> Result {
    let mut state = state::in_context()?;
    change(
        state
            .range(device, bytes)
            .ok_or(INVALID_VALUE.because("The range is outside the allocation"))?,
    );
    let stream = state.stream(stream)?;
    stream.busy_until = stream.busy_until.max(now()) + bytes as u64 / BYTES_PER_NS;
    Ok(())
}

fn and_wait(result: Result) -> Result {
    result.and_then(|()| synchronize(|state| Ok(state.all_done())))
}

exports! {
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize) { put(address, allocate(bytes)?) }
    fn cuMemHostAlloc(address: *mut u64, bytes: usize, _: u32) { put(address, allocate(bytes)?) }
    fn cuMemFree_v2(address: u64) { free(address) }
    fn cuMemFreeHost(address: u64) { free(address) }

    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize) {
        and_wait(transfer(to, bytes, 0, |to| to.copy_from(from, bytes)))
    }

    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize) {
        and_wait(transfer(from, bytes, 0, |from| to.copy_from(from, bytes)))
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle) {
        transfer(to, bytes, stream, |to| to.copy_from(from, bytes))
    }

    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle) {
        transfer(from, bytes, stream, |from| to.copy_from(from, bytes))
    }

    fn cuMemsetD8_v2(to: u64, value: u8, bytes: usize) {
        transfer(to, bytes, 0, |to| to.write_bytes(value, bytes))
    }

    fn cuMemsetD8Async(to: u64, value: u8, bytes: usize, stream: Handle) {
        transfer(to, bytes, stream, |to| to.write_bytes(value, bytes))
    }
}
