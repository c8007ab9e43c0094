//! Gives each thread a slot. Dead threads are found by asking the kernel, so no thread-local
//! destructor is needed, and a thread may call CUDA to its last instruction.

use super::Trace;
use crate::call::thread::{Memory, Thread};
use crate::os;
use cuwhy_format::layout::{BlockKind, Slot};
use std::ptr::NonNull;

/// How many slots a new thread checks for a dead owner before it takes a new one.
const PROBES: usize = 64;
/// How many threads that launch are checked for waiting behind a console write.
const MOST_FEEDERS: usize = 32;

#[derive(Default)]
pub struct Slots {
    all: Vec<(&'static Slot, NonNull<Memory>)>,
    cursor: usize,
}

// SAFETY: a `Thread` is touched only by its owner, or by its heir once the owner has ended.
unsafe impl Send for Slots {}

impl Slots {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The threads that submit work and are in their own code now.
    pub fn feeding(&self) -> impl Iterator<Item = &'static Slot> {
        let is_feeding =
            |slot: &&Slot| slot.ledger.submissions.get() > 0 && slot.in_flight.get() == 0;
        self.all.iter().map(|(slot, _)| *slot).filter(is_feeding).take(MOST_FEEDERS)
    }

    /// The end of the last timed call, if no thread has been in one since before `now`.
    pub fn quiet_since(&self, now: u64) -> Option<u64> {
        let is_quiet = |slot: &Slot| slot.in_flight.get() == 0 || slot.in_flight_since.get() >= now;
        self.all.iter().try_fold(0, |since, (slot, _)| {
            is_quiet(slot).then(|| slot.last_ticks.get().max(since))
        })
    }

    fn vacant(&mut self, heir: u64) -> Option<NonNull<Memory>> {
        (0..PROBES.min(self.all.len())).find_map(|_| {
            self.cursor = (self.cursor + 1) % self.all.len();
            let (slot, thread) = self.all[self.cursor];
            (slot.thread.get() == heir || os::thread::has_ended(slot.thread.get()))
                .then_some(thread)
        })
    }
}

impl Trace {
    pub fn admit_thread(&mut self) -> Option<NonNull<Memory>> {
        let id = os::thread::id();
        let thread = self.slots.vacant(id).or_else(|| self.new_slot())?;
        // SAFETY: its owner, if it had one, has ended.
        unsafe { (*thread.as_ptr()).thread.adopt(id) };
        Some(thread)
    }

    fn new_slot(&mut self) -> Option<NonNull<Memory>> {
        let live = crate::live::get()?;
        let number = self.slots.count() as u32;
        let slot = self.blocks.for_totals(BlockKind::Slot, number)?.records().first()?;
        let thread = os::memory::wiped_on_fork::<Memory>()?;
        // SAFETY: the memory is fresh, and large enough.
        unsafe {
            let memory = thread.as_ptr();
            (&raw mut (*memory).thread).write(Thread::new(
                slot,
                &(*memory).express,
                &(*memory).gates,
                number,
                self.header,
                live,
            ));
        }
        self.slots.all.push((slot, thread));
        Some(thread)
    }
}
