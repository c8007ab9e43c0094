//! A thread's end of the timeline.

use crate::cold;
use crate::trace::Trace;
use crate::trace::blocks::Block;
use cuwhy_format::Word;
use cuwhy_format::event::{Brief, Detail, Event, LONG_WORDS};
use cuwhy_format::layout::{Header, NO_FUNCTION};

/// A thread that got no block asks again after this many events.
const EVENTS_BETWEEN_TRIES: u32 = 4096;

const WORDS_AHEAD: usize = 16;
/// An end that no event follows closely.
const NO_END: u64 = 1 << 63;

#[repr(C)]
pub struct Timeline {
    free: &'static [Word],
    /// The block's count of events.
    used: &'static Word,
    /// That of the block's last event.
    previous_end: u64,
    block: Option<Block>,
    header: &'static Header,
    slot: u32,
    thread: u64,
    events_until_try: u32,
}

impl Timeline {
    pub fn new(header: &'static Header, slot: u32) -> Self {
        Self {
            free: &[],
            used: &header.dropped_events,
            previous_end: NO_END,
            block: None,
            header,
            slot,
            thread: 0,
            events_until_try: 0,
        }
    }

    pub fn adopt(&mut self, thread: u64) {
        self.thread = thread;
        if self.has_room() {
            let detail = Detail::Thread(thread);
            self.push(Event { start: 0, ticks: 0, function: NO_FUNCTION, queue: 0, detail });
        }
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.free.len() >= LONG_WORDS
    }

    #[inline(always)]
    pub fn push(&mut self, event: Event) {
        self.push_briefly(event, Brief::of(event.function, event.queue, event.detail));
    }

    /// For a caller that has kept the event's `Brief`.
    #[inline(always)]
    pub fn push_briefly(&mut self, event: Event, brief: Option<Brief>) {
        let Some(words) = self.free.first_chunk::<LONG_WORDS>() else {
            return self.push_to_new_block(event);
        };
        let gap = event.start.wrapping_sub(self.previous_end);
        if let Some(word) = brief.and_then(|brief| brief.short(gap, event.ticks)) {
            words[0].set(word);
            self.free = &self.free[1..];
        } else {
            std::hint::cold_path();
            let long = event.long();
            (0..LONG_WORDS).for_each(|index| words[index].set(long[index]));
            self.free = &self.free[LONG_WORDS..];
        }
        self.previous_end = event.end();
        self.used.publish(self.used.get() + 1);
        // A store that misses the cache holds up the driver's next atomic instruction.
        crate::cpu::prefetch(words.as_ptr().wrapping_add(WORDS_AHEAD));
    }

    /// Drops the event sooner than wait for a new block.
    pub fn push_if_free(&mut self, event: Event) {
        if !self.has_room() {
            cold::if_free(|trace| self.refill(trace));
        }
        self.push_if_room(event);
    }

    #[cold]
    #[inline(never)]
    fn push_to_new_block(&mut self, event: Event) {
        match self.events_until_try.checked_sub(1) {
            Some(left) => self.events_until_try = left,
            None if cold::with_trace(|trace| self.refill(trace)).is_some() => {}
            None => self.events_until_try = EVENTS_BETWEEN_TRIES,
        }
        self.push_if_room(event);
    }

    fn push_if_room(&mut self, event: Event) {
        if self.has_room() { self.push(event) } else { self.header.dropped_events.add_shared(1) }
    }

    fn refill(&mut self, trace: &mut Trace) -> Option<()> {
        self.block = trace.blocks.for_events(self.block.take(), self.slot, self.thread);
        (self.free, self.used) = (self.block?.records(), &self.block?.header().used);
        self.previous_end = NO_END;
        Some(())
    }
}
