//! Times writes to stdout and stderr, on any thread and in any signal handler.

use crate::call::thread::{self, Thread};
use crate::cpu::{clock, tls};
use crate::live::{self, Live};
use crate::{cold, os};
use cuwhy_format::Word;
use cuwhy_format::api::Direction;
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::{CONSOLE, ConsoleKind, ConsoleTable, Header};
use cuwhy_format::row::{Class, RowKey};

/// A descriptor can be redirected at any time. Some milliseconds, on any clock.
const RECHECK_KIND_TICKS: u64 = 10_000_000;
/// A write that takes this long was held up by its reader, and goes on the timeline.
const STALL_US: u64 = 20;
/// From here it is worth a look at who else was waiting.
const LONG_STALL_US: u64 = 200;

/// Runs `write`, which returns a count of bytes or a negative number. `waiters` gives the address
/// of the stream's lock, if other threads wait for it.
///
/// The frame has nothing to drop, so a thread that is cancelled in `write` unwinds through it.
#[inline(always)]
pub fn timed(
    fd: i32,
    write: impl FnOnce() -> isize,
    waiters: impl FnOnce() -> Option<usize>,
) -> isize {
    let (1 | 2, Some(live)) = (fd, live::get()) else { return write() };
    let start = clock::now();
    let written = write();
    let end = clock::now();
    record(live, fd, written.max(0) as u64, start, end, waiters());
    written
}

#[inline(never)]
fn record(live: &Live, fd: i32, bytes: u64, start: u64, end: u64, lock: Option<usize>) {
    if tls::local().vforked.get() && os::thread::is_vfork_child() {
        return;
    }
    let ticks = end.saturating_sub(start);
    let header = live.header();
    let index = fd as usize - 1;
    let kind = kind(&live.console_kinds[index], fd, end) as usize;
    let add_shared = |table: &ConsoleTable| {
        let totals = &table[index][kind];
        totals.writes.add_shared(1);
        totals.bytes.add_shared(bytes);
        totals.ticks.add_shared(ticks);
    };
    let Some(header) = header else { return add_shared(&live.early_console) };
    let lasted = |us: u64| ticks * 1_000_000 >= us * header.clock.ticks_per_second.get();
    let is_stall = ticks > u64::from(u32::MAX) || lasted(STALL_US);
    let is_long = is_stall && (ticks > u64::from(u32::MAX) || lasted(LONG_STALL_US));
    let charge = |thread: &mut Thread| {
        let totals = &thread.slot.console[index][kind];
        totals.writes.add(1);
        totals.bytes.add(bytes);
        totals.ticks.add(ticks);
        thread.slot.console_ticks.add(ticks);
        thread.slot.stderr_ticks.add(ticks * index as u64);
        if is_stall {
            note_stall(thread, header, fd, bytes, start, ticks);
        } else {
            thread.sites.spend(|| key(fd), ticks, thread.number);
        }
    };
    if is_long && !os::thread::is_on_signal_stack() {
        thread::admit_if_free();
    }
    thread::with_existing(charge).unwrap_or_else(|| add_shared(&header.console));
    if let Some(lock) = lock.filter(|_| is_long) {
        charge_waiters(lock, start, end);
    }
}

fn key(fd: i32) -> u64 {
    RowKey::new(Class::Call, CONSOLE, false, fd as u32).pack()
}

fn note_stall(thread: &mut Thread, header: &Header, fd: i32, bytes: u64, start: u64, ticks: u64) {
    let start = start.saturating_sub(header.clock.ticks.get());
    let detail = Detail::Bytes(Direction::Unknown, bytes);
    thread.timeline.push_if_free(Event {
        start,
        ticks,
        function: CONSOLE,
        queue: fd as u16,
        detail,
    });
    thread.sites.spend(|| key(fd), ticks, thread.number);
}

#[inline]
fn kind((known, checked): &(Word, Word), fd: i32, now: u64) -> ConsoleKind {
    if now.abs_diff(checked.get()) > RECHECK_KIND_TICKS {
        known.set(os::stdio::kind_of(fd) as u64);
        checked.set(now);
    }
    ConsoleKind::ALL[known.get() as usize % ConsoleKind::ALL.len()]
}

/// A thread that waits for the stream's lock has not reached a write of its own, so the writer
/// that holds it up books the time for it.
fn charge_waiters(lock: usize, start: u64, end: u64) {
    cold::if_free(|trace| {
        for slot in trace.slots.feeding() {
            if os::thread::sleeps_on(slot.thread.get(), lock) {
                slot.behind_ticks.add(end.saturating_sub(start.max(slot.last_ticks.get())));
            }
        }
        Some(())
    });
}
