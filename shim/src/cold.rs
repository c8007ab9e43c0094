//! Everything that threads share, behind the one lock that hot paths never take.
//!
//! A cold section runs with signals and cancellation held off and gives back `errno`, and it is
//! the only place that allocates. So it is safe from a signal handler, and across `fork`.

use crate::call::handles::Handles;
use crate::hooks::HookTable;
use crate::loader::Loader;
use crate::trace::Trace;
use crate::{cpu, live, os};
use cuwhy_format::definition::{Area, Definition, Gap};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

/// A holder that takes longer than this has vanished in a raw `clone`, or waits for the caller.
const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_NAP: Duration = Duration::from_millis(2);
const MOST_FACTS: usize = 2048;
const MOST_LABELS: usize = 1024;

#[derive(Default)]
pub struct Shared {
    pub hooks: HookTable,
    pub loader: Loader,
    pub handles: Handles,
    /// What has been learnt about the process. A forked child's trace starts with these too.
    facts: Vec<Definition>,
    labels: FxHashMap<String, u32>,
    trace: Option<Trace>,
}

static SHARED: Mutex<Option<Shared>> = Mutex::new(None);

impl Shared {
    /// The trace, if this process has started one.
    pub fn trace(&mut self) -> Option<&mut Trace> {
        if live::get()?.header().is_none() {
            // Any trace here is the parent's, and its memory is not mapped in this process.
            std::mem::forget(self.trace.take());
        }
        self.trace.as_mut()
    }

    pub fn start_trace(&mut self) -> Option<&mut Trace> {
        if self.trace().is_none() {
            match Trace::start(&self.facts) {
                Ok(trace) => self.trace = Some(trace),
                Err(error) if os::file::is_out_of_descriptors(&error) => {
                    self.note_gap(
                        Area::Totals,
                        "the first calls were missed: no descriptor was free".into(),
                    );
                }
                Err(_) => live::get()?.turn_off(),
            }
        }
        self.trace.as_mut()
    }

    pub fn note(&mut self, fact: Definition) {
        if self.facts.len() < MOST_FACTS + self.labels.len() && !self.facts.contains(&fact) {
            self.add_fact(fact);
        }
    }

    fn add_fact(&mut self, fact: Definition) {
        if let Some(trace) = self.trace() {
            trace.define(&fact);
        }
        self.facts.push(fact);
    }

    /// The label's number, or 0 when the table is full.
    pub fn label(&mut self, text: String) -> u32 {
        let next = self.labels.len() as u32 + 1;
        if self.labels.len() < MOST_LABELS && !self.labels.contains_key(&text) {
            self.labels.insert(text.clone(), next);
            self.add_fact(Definition::Label(next, text.clone()));
        }
        self.labels.get(&text).copied().unwrap_or(0)
    }

    /// Defines the functions, newer than the table, that have been hooked since the last call.
    pub fn note_new_functions(&mut self) {
        for function in std::mem::take(&mut self.hooks.new_definitions) {
            self.note(function);
        }
    }

    pub fn note_gap(&mut self, area: Area, why: String) {
        self.note(Definition::Gap(Gap { area, why }));
    }
}

/// Never parks: parking_lot's queue of parked threads survives neither `fork` nor a signal.
pub fn lock_within<T>(mutex: &Mutex<T>, patience: Duration) -> Option<MutexGuard<'_, T>> {
    let mut nap = Duration::from_micros(20);
    let mut waiting_since = None;
    loop {
        if let Some(guard) = mutex.try_lock() {
            return Some(guard);
        }
        if waiting_since.get_or_insert_with(Instant::now).elapsed() >= patience {
            return None;
        }
        std::thread::sleep(nap);
        nap = (nap * 2).min(LONGEST_NAP);
    }
}

#[cold]
#[inline(never)]
fn enter<R>(patience: Duration, work: impl FnOnce(&mut Shared) -> Option<R>) -> Option<R> {
    let live = live::get().filter(|live| !live.is_off())?;
    let local = cpu::tls::local();
    if local.locked.get() {
        return None;
    }
    let _undisturbed = os::thread::Undisturbed::begin();
    let patience = if os::process::is_ending() { Duration::ZERO } else { patience };
    let Some(mut shared) = lock_within(&SHARED, patience) else {
        if patience == PATIENCE {
            live.turn_off();
        }
        return None;
    };
    local.locked.set(true);
    let result = catch_unwind(AssertUnwindSafe(|| work(shared.get_or_insert_default())));
    local.locked.set(false);
    result.inspect_err(|_| live.turn_off()).ok()?
}

pub fn with<R>(work: impl FnOnce(&mut Shared) -> Option<R>) -> Option<R> {
    enter(PATIENCE, work)
}

pub fn with_trace<R>(work: impl FnOnce(&mut Trace) -> Option<R>) -> Option<R> {
    with(|shared| work(shared.trace()?))
}

/// For work that is better skipped than waited for, and for all work under a console write, whose
/// caller may hold a lock of the C library's that the holder of ours is waiting for.
pub fn if_free<R>(work: impl FnOnce(&mut Trace) -> Option<R>) -> Option<R> {
    enter(Duration::ZERO, |shared| work(shared.trace()?))
}

/// Takes the lock, so that the child does not inherit half-changed state.
#[cfg(unix)]
pub fn before_fork() {
    let local = cpu::tls::local();
    if !local.locked.replace(true) {
        let _undisturbed = os::thread::Undisturbed::begin();
        local.locked_for_fork.set(lock_within(&SHARED, PATIENCE).map(std::mem::forget).is_some());
    }
}

#[cfg(unix)]
pub fn after_fork() {
    let local = cpu::tls::local();
    if local.locked_for_fork.replace(false) {
        // SAFETY: this thread took the lock in `before_fork`, and forgot the guard.
        unsafe { SHARED.force_unlock(parking_lot::lock_api::GuardNoSend::new()) };
        local.locked.set(false);
    }
}
