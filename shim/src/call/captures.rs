//! The graph captures that are going on. While there is one, launches are asked about and none is
//! bracketed.

use cuwhy_format::Word;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Zeros are valid, and mean that there is none.
#[repr(C)]
pub struct Captures {
    pub count: Word,
    /// The streams on which they began, as far as there is room.
    streams: [AtomicU64; 64],
}

impl Captures {
    fn replace(&self, old: u64, new: u64) -> bool {
        self.streams.iter().any(|place| place.compare_exchange(old, new, Relaxed, Relaxed).is_ok())
    }

    fn count_down(&self) {
        self.count.add_shared(self.count.get().min(1).wrapping_neg());
    }

    pub fn begin(&self, stream: u64) {
        self.replace(0, stream);
        self.count.add_shared(1);
    }

    pub fn end(&self, stream: u64) {
        self.replace(stream, 0);
        self.count_down();
    }

    /// The stream is gone, and with it any capture that it began.
    pub fn abandon(&self, stream: u64) {
        if self.count.get() != 0 && self.replace(stream, 0) {
            self.count_down();
        }
    }

    pub fn abandon_all(&self) {
        self.streams.iter().for_each(|place| place.store(0, Relaxed));
        self.count.set(0);
    }
}
