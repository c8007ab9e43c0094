//! The streams on which a thread has work that it has not waited for.

/// A stream that gets nothing through this many waits on others is not part of the loop, such as
/// the one that a buffer was cleared on at the start.
const WAITS_TO_EXPIRE: u8 = 2;
/// Stands for all the streams that there is no room for.
const OTHERS: u64 = u64::MAX;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// 0 for a free entry.
    stream: u64,
    /// An event that follows all of its work, or 0.
    event: u64,
    waits: u8,
}

#[derive(Default)]
pub struct Pending([Entry; 5]);

impl Pending {
    #[inline]
    pub fn add(&mut self, stream: u64) {
        let [named @ .., others] = &mut self.0;
        let find = |wanted| named.iter().position(|entry| entry.stream == wanted);
        match find(stream).or_else(|| find(0)) {
            Some(index) => named[index] = Entry { stream, event: 0, waits: 0 },
            None => *others = Entry { stream: OTHERS, event: 0, waits: 0 },
        }
    }

    pub fn record(&mut self, stream: u64, event: u64) {
        self.0
            .iter_mut()
            .filter(|entry| entry.stream == stream)
            .for_each(|entry| entry.event = event);
    }

    /// Whether waiting for this stream or event would finish any of the work.
    pub fn holds(&self, handle: u64) -> bool {
        self.0
            .iter()
            .any(|entry| entry.stream != 0 && [entry.stream, entry.event].contains(&handle))
    }

    /// Notes a wait for a stream or an event, or for the device. Returns whether nothing is left.
    pub fn finish(&mut self, handle: Option<u64>) -> bool {
        for entry in &mut self.0 {
            entry.waits += 1;
            if handle.is_none_or(|handle| [entry.stream, entry.event].contains(&handle))
                || entry.waits > WAITS_TO_EXPIRE
            {
                *entry = Entry::default();
            }
        }
        self.0.iter().all(|entry| entry.stream == 0)
    }
}
