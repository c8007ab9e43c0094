//! The size of each live device allocation, so that a free can be taken off the total.

use crate::driver;
use crate::live::Live;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const BUCKET_BITS: u32 = 13;

/// An address and its size. An allocation whose bucket is full is left out of the total.
type Bucket = [(AtomicU64, AtomicU64); 8];

static TABLE: [Bucket; 1 << BUCKET_BITS] =
    [const { [const { (AtomicU64::new(0), AtomicU64::new(0)) }; _] }; _];

fn bucket(address: u64) -> &'static Bucket {
    &TABLE[(address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKET_BITS)) as usize]
}

pub fn add(live: &Live, address: u64, bytes: u64) -> Option<()> {
    // A thread that has no slot may have freed an earlier one.
    remove(live, address);
    let is_taken =
        |(key, _): &&(AtomicU64, _)| key.compare_exchange(0, address, Relaxed, Relaxed).is_ok();
    bucket(address).iter().find(is_taken)?.1.store(bytes, Relaxed);
    let header = live.header()?;
    header.device_bytes.add_shared(bytes);
    header.peak_device_bytes.set(header.peak_device_bytes.get().max(header.device_bytes.get()));
    Some(())
}

/// Called before the free: afterwards another thread may be given the same address. Returns
/// the size.
pub fn remove(live: &Live, address: u64) -> Option<u64> {
    let (key, bytes) =
        bucket(address).iter().find(|(key, _)| address != 0 && key.load(Relaxed) == address)?;
    let (bytes, total) = (bytes.load(Relaxed), &live.header()?.device_bytes);
    key.store(0, Relaxed);
    // A forked child has its parent's table, and none of its memory.
    total.add_shared(bytes.min(total.get()).wrapping_neg());
    Some(bytes)
}

/// One call can unmap several neighbours.
pub fn remove_range(live: &Live, start: u64, bytes: u64) {
    let next = |at: &u64| at.checked_add(remove(live, *at)?).filter(|next| next - start < bytes);
    std::iter::successors(Some(start), next).for_each(drop);
}

/// Removes those that have gone with a context.
pub fn remove_vanished(live: &Live) -> Option<()> {
    (live.header()?.device_bytes.get() != 0).then_some(())?;
    for address in TABLE.as_flattened().iter().map(|(key, _)| key.load(Relaxed)) {
        if address != 0 && driver::memory_type(address).unwrap_or(0) == 0 {
            remove(live, address);
        }
    }
    Some(())
}
