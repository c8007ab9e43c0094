//! The shim's events: those that are free, and the brackets that the GPU has yet to finish.
//!
//! Events belong to a context and die with it, so all of them are destroyed before any call that
//! may end one. No call that can block is made under the lock.

use super::bracket::Closed;
use crate::cold::lock_within;
use crate::cpu::clock;
use crate::driver;
use cuwhy_format::Word;
use cuwhy_format::api::status::{NOT_READY, SUCCESS};
use parking_lot::Mutex;
use std::time::Duration;

const MOST_PENDING: usize = 512;
const MOST_FREE: usize = 64;
/// The step is the least of this many measurements.
const STEP_SAMPLES: u64 = 12;
const LONGEST_STEP_NS: f64 = 4000.0;
/// Each stream finishes in order, so after this many unfinished brackets the rest can wait.
const MOST_REFUSALS: usize = 3;
const PATIENCE: Duration = Duration::from_millis(100);

/// Zeros are valid, and mean that nothing is sampled.
#[repr(C)]
pub struct Gpu {
    /// How many brackets are pending.
    pending: Word,
    pub is_sampling: Word,
    pub launches_block: Word,
    /// Not 0 under WDDM, where a query submits the launches that the driver is holding back.
    pub is_batched: Word,
    /// The ticks that sampling has cost.
    pub spent: Word,
    /// The address of CUPTI's function for flushing, while it is recording.
    pub cupti_flush: Word,
    step_samples: Word,
    pool: Mutex<Pool>,
}

#[repr(C)]
struct Pool {
    /// Grows each time that all events are destroyed.
    generation: u64,
    step_ns: Option<std::num::NonZeroU64>,
    free_count: usize,
    /// Each with its context.
    free: [(u64, u64); MOST_FREE],
    first: usize,
    ring: [Closed; MOST_PENDING],
}

impl Pool {
    fn take(&mut self, context: u64) -> Option<u64> {
        let free = &mut self.free[..self.free_count];
        let index = free.iter().rposition(|(owner, _)| *owner == context)?;
        self.free_count -= 1;
        let (_, event) = free[index];
        free[index] = free[self.free_count];
        Some(event)
    }

    fn keep(&mut self, context: u64, events: &[u64]) {
        for &event in events.iter().filter(|event| **event != 0) {
            match self.free.get_mut(self.free_count) {
                Some(place) => (*place, self.free_count) = ((context, event), self.free_count + 1),
                None => driver::destroy_event(event),
            }
        }
    }
}

impl Gpu {
    pub fn may_ask(&self) -> bool {
        self.is_batched.get() == 0
    }

    pub fn wants_step(&self) -> bool {
        self.step_samples.get() < STEP_SAMPLES
    }

    /// The generation, and two events of the current context.
    pub fn take_events(&self, context: u64) -> Option<(u64, [u64; 2])> {
        let mut pool = self.pool.try_lock()?;
        // A program that never waits gives no other chance to read them.
        if self.may_ask() && self.pending.get() >= 2 {
            self.read_finished(&mut pool);
        }
        (self.pending.get() < MOST_PENDING as u64).then_some(())?;
        let (generation, kept) = (pool.generation, [pool.take(context), pool.take(context)]);
        drop(pool);
        let [start, end] = kept.map(|event| event.or_else(driver::new_event));
        Some((generation, [start?, end?]))
    }

    /// The pool, if no events have been destroyed since that generation.
    fn unchanged(&self, generation: u64) -> Option<parking_lot::MutexGuard<'_, Pool>> {
        lock_within(&self.pool, PATIENCE).filter(|pool| pool.generation == generation)
    }

    pub fn give_back(&self, generation: u64, context: u64, events: &[u64]) {
        match self.unchanged(generation) {
            Some(mut pool) => pool.keep(context, events),
            None => events.iter().copied().for_each(driver::destroy_event),
        }
    }

    pub fn submit(&self, generation: u64, bracket: Closed) {
        match self.unchanged(generation).filter(|_| self.pending.get() < MOST_PENDING as u64) {
            Some(mut pool) => self.push(&mut pool, bracket),
            None => bracket.events.into_iter().for_each(driver::destroy_event),
        }
        self.step_samples.add_shared(u64::from(bracket.events[2] != 0));
    }

    fn push(&self, pool: &mut Pool, bracket: Closed) {
        pool.ring[(pool.first + self.pending.get() as usize) % MOST_PENDING] = bracket;
        self.pending.add(1);
    }

    fn pop(&self, pool: &mut Pool) -> Option<Closed> {
        self.pending.set(self.pending.get().checked_sub(1)?);
        let bracket = pool.ring[pool.first];
        pool.first = (pool.first + 1) % MOST_PENDING;
        Some(bracket)
    }

    /// Called after a call of the program's that has waited for the GPU.
    #[inline]
    pub fn after_wait(&self) {
        if self.pending.get() != 0 {
            self.read_if_free();
        }
    }

    #[cold]
    #[inline(never)]
    fn read_if_free(&self) {
        if let Some(mut pool) = self.pool.try_lock().filter(|_| self.is_sampling.get() != 0) {
            self.read_finished(&mut pool);
        }
    }

    fn read_finished(&self, pool: &mut Pool) {
        let began = clock::now();
        let mut refused = [None; MOST_REFUSALS];
        let mut room = refused.iter_mut().peekable();
        driver::relaxed(|| {
            while let Some(bracket) = room.peek().and_then(|_| self.pop(pool)) {
                match driver::event_status(bracket.last_event()) {
                    Some(SUCCESS) => {
                        self.read(pool, &bracket);
                        pool.keep(bracket.context, &bracket.events);
                    }
                    Some(NOT_READY) => room.next().into_iter().for_each(|it| *it = Some(bracket)),
                    // A fault has poisoned the context, and its events go with it.
                    _ => {}
                }
            }
        });
        // They go to the back, so that a slow stream does not hide the others.
        refused.into_iter().flatten().for_each(|bracket| self.push(pool, bracket));
        self.spent.add_shared(clock::now().saturating_sub(began));
    }

    fn read(&self, pool: &mut Pool, bracket: &Closed) -> Option<()> {
        let [start, end, third] = bracket.events;
        if third != 0 {
            let step = driver::elapsed_ns(end, third)?.clamp(1.0, LONGEST_STEP_NS) as u64;
            let least = pool.step_ns.map_or(step, |earlier| step.min(earlier.get()));
            pool.step_ns = least.try_into().ok();
        }
        let step = pool.step_ns.map_or(0.0, |step| step.get() as f64);
        bracket.settle(driver::elapsed_ns(start, end)?, step, self.launches_block.get() != 0)
    }

    /// Called before any call that may end a context.
    #[cold]
    pub fn destroy_events(&self) {
        let Some(mut pool) = lock_within(&self.pool, PATIENCE) else {
            self.is_sampling.set(0);
            super::note("sampling stopped: a context ended while its events were in use");
            return;
        };
        let is_driver_up = self.is_sampling.get() != 0;
        if is_driver_up && self.pending.get() != 0 {
            self.read_finished(&mut pool);
        }
        let destroy = |event| driver::destroy_event(if is_driver_up { event } else { 0 });
        while let Some(bracket) = self.pop(&mut pool) {
            bracket.events.into_iter().for_each(destroy);
        }
        pool.free[..pool.free_count].iter().for_each(|(_, event)| destroy(*event));
        pool.free_count = 0;
        pool.generation += 1;
    }
}
