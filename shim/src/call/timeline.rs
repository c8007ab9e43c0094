//! A thread's end of the timeline.

use crate::cold;
use crate::trace::Trace;
use crate::trace::blocks::Block;
use cuwhy_format::Word;
use cuwhy_format::event::{Detail, Event, PackedEvent};
use cuwhy_format::layout::{Header, NO_FUNCTION};

/// A thread that got no block asks again after this many events.
const EVENTS_BETWEEN_TRIES: u32 = 4096;

const EVENTS_AHEAD: usize = 6;

pub struct Timeline {
    free: &'static [PackedEvent],
    /// The block's count of events.
    used: &'static Word,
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
            block: None,
            header,
            slot,
            thread: 0,
            events_until_try: 0,
        }
    }

    pub fn adopt(&mut self, thread: u64) {
        self.thread = thread;
        if !self.free.is_empty() {
            let detail = Detail::Thread(thread);
            self.push(Event { start: 0, ticks: 0, function: NO_FUNCTION, queue: 0, detail });
        }
    }

    #[inline(always)]
    pub fn push(&mut self, event: Event) {
        let Some(record) = self.free.split_off_first() else {
            let Event { start, ticks, function, queue, detail } = event;
            return self.push_to_new_block(start, ticks, function, queue, detail);
        };
        record.set(event);
        self.used.publish(self.used.get() + 1);
        // A store that misses the cache holds up the driver's next atomic instruction.
        crate::cpu::prefetch(std::ptr::from_ref(record).wrapping_add(EVENTS_AHEAD));
    }

    /// Drops the event sooner than wait for a new block.
    pub fn push_if_free(&mut self, event: Event) {
        if self.free.is_empty() {
            cold::if_free(|trace| self.refill(trace));
        }
        self.push_if_room(event);
    }

    /// It takes the event apart so that the usual path need not build one in memory.
    #[cold]
    #[inline(never)]
    fn push_to_new_block(
        &mut self,
        start: u64,
        ticks: u64,
        function: u16,
        queue: u16,
        detail: Detail,
    ) {
        match self.events_until_try.checked_sub(1) {
            Some(left) => self.events_until_try = left,
            None if cold::with_trace(|trace| self.refill(trace)).is_some() => {}
            None => self.events_until_try = EVENTS_BETWEEN_TRIES,
        }
        self.push_if_room(Event { start, ticks, function, queue, detail });
    }

    fn push_if_room(&mut self, event: Event) {
        if self.free.is_empty() {
            self.header.dropped_events.add_shared(1)
        } else {
            self.push(event)
        }
    }

    fn refill(&mut self, trace: &mut Trace) -> Option<()> {
        self.block = trace.blocks.for_events(self.block.take(), self.slot, self.thread);
        (self.free, self.used) = (self.block?.records(), &self.block?.header().used);
        Some(())
    }
}
