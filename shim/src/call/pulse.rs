//! What a thread does every so often: it reads its CPU clock, looks for a pause, and keeps a copy
//! of its ledger.

use crate::{cold, live, os};
use cuwhy_format::layout::{BlockKind, PAUSE_US, Slot};
use cuwhy_format::ledger::{Activity, MARKS, Mark, Scale};

const FIRST_MARK_US: u64 = 10_000;
const REFRESH_US: u64 = 200_000;
/// Well under a pause, so that the call after one always brings a pulse.
const LONGEST_PERIOD_US: u64 = PAUSE_US / 4;

#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    cpu: u64,
    own: u64,
    console: u64,
    waiting: u64,
}

/// Whether the driver spins or sleeps in a wait is learnt from one wait after each pulse.
#[derive(Default)]
struct WaitProbe {
    is_due: bool,
    cpu_before: Option<u64>,
    ticks: u64,
    off_cpu: u64,
}

pub struct Pulse {
    scale: Scale,
    slot: u32,
    previous: Option<Reading>,
    probe: WaitProbe,
    /// When they fill their block, every other one goes.
    marks: &'static [Mark],
    marks_used: usize,
    next_mark: u64,
    next_refresh: u64,
    mark_period: u64,
}

impl Pulse {
    pub fn new(slot: u32, scale: Scale) -> Self {
        let mark_period = FIRST_MARK_US * scale.microsecond;
        Self {
            scale,
            slot,
            previous: None,
            probe: WaitProbe::default(),
            marks: &[],
            marks_used: 0,
            next_mark: 0,
            next_refresh: 0,
            mark_period,
        }
    }

    /// The new thread has a CPU clock of its own.
    pub fn adopt(&mut self) {
        (self.previous, self.probe) = (None, WaitProbe::default());
    }

    #[inline]
    pub fn before_wait(&mut self) {
        if std::mem::take(&mut self.probe.is_due) {
            self.probe.cpu_before = Some(os::clock::thread_cpu_ns());
        }
    }

    #[inline]
    pub fn after_wait(&mut self, ticks: u64) {
        if let Some(before) = self.probe.cpu_before.take() {
            let cpu = self.ticks(os::clock::thread_cpu_ns().saturating_sub(before));
            self.probe.ticks += ticks;
            self.probe.off_cpu += ticks.saturating_sub(cpu);
        }
    }

    /// Takes the call that has just ended, before the slot knows of its end. Returns the time of
    /// the next pulse.
    #[cold]
    #[inline(never)]
    pub fn beat(&mut self, slot: &Slot, start: u64, end: u64) -> u64 {
        let microsecond = self.scale.microsecond;
        if slot.first_ticks.get() == 0 {
            slot.first_ticks.set(start);
        }
        self.watch_process(slot, start, end);
        self.watch_thread(slot, end);
        if end >= self.next_mark {
            if self.next_mark != 0 {
                self.mark(slot, end);
            }
            self.next_mark = end + self.mark_period;
        }
        self.next_mark.min(end + LONGEST_PERIOD_US * microsecond)
    }

    fn ticks(&self, ns: u64) -> u64 {
        ns / 1000 * self.scale.microsecond
    }

    /// Time off the CPU that neither the console nor the waits explain is the program's own.
    fn watch_thread(&mut self, slot: &Slot, ticks: u64) -> Option<()> {
        let ledger = &slot.ledger;
        let [own, console, waits, copies] =
            [Activity::OwnCode, Activity::Console, Activity::Wait, Activity::Copy]
                .map(|it| ledger.spent[it as usize].get());
        let now = Reading {
            ticks,
            cpu: self.ticks(os::clock::thread_cpu_ns()),
            own,
            console,
            waiting: waits + copies,
        };
        self.probe.is_due = true;
        ledger.other_threads_cpu.set(live::get()?.cpu_ticks.get().saturating_sub(now.cpu));
        let before = self.previous.replace(now)?;
        let asleep = (now.waiting - before.waiting) as f64 * self.probe.off_cpu as f64
            / self.probe.ticks as f64;
        let explained =
            now.cpu.saturating_sub(before.cpu) + (console - before.console) + asleep as u64;
        let off_cpu = ticks.saturating_sub(before.ticks + explained);
        ledger.own_watched.add(own - before.own);
        ledger.own_blocked.add(off_cpu.min(own - before.own));
        Some(())
    }

    fn watch_process(&self, slot: &Slot, start: u64, end: u64) -> Option<()> {
        let live = live::get()?;
        slot.ledger.device_bytes.set(live.header()?.device_bytes.get());
        let shortest = PAUSE_US * self.scale.microsecond;
        let (read_at, cpu_then) = (live.cpu_read_at.get(), live.cpu_ticks.get());
        // The process's clock costs a look at every thread, so one reading serves them all.
        (end.saturating_sub(read_at) >= shortest / 8).then_some(())?;
        let cpu = self.ticks(os::clock::process_cpu_ns());
        live.cpu_read_at.set(end);
        live.cpu_ticks.set(cpu);
        (read_at != 0 && start.saturating_sub(read_at) >= shortest).then_some(())?;
        cold::with_trace(|trace| {
            let since = trace.slots.quiet_since(start)?;
            let ticks = start.checked_sub(since).filter(|ticks| *ticks >= shortest)?;
            // Outside the pause, one thread is taken to have been running.
            let outside = (end - read_at).saturating_sub(ticks);
            trace.add_pause(since, ticks, cpu.saturating_sub(cpu_then + outside))
        })
    }

    fn mark(&mut self, slot: &Slot, now: u64) -> Option<()> {
        if self.marks.is_empty() || now >= self.next_refresh {
            self.next_refresh = now + (REFRESH_US * self.scale.microsecond).max(self.mark_period);
            cold::with_trace(|trace| {
                trace.refresh();
                if self.marks.is_empty() {
                    self.marks = trace.blocks.for_totals(BlockKind::Marks, self.slot)?.records();
                }
                Some(())
            })?;
        }
        if self.marks_used == MARKS {
            for (index, mark) in self.marks[..MARKS].iter().enumerate() {
                match self.marks[..MARKS].get(2 * index + 1) {
                    Some(kept) => mark.set(kept.ticks.get(), &kept.ledger),
                    None => mark.ticks.set(0),
                }
            }
            self.marks_used = MARKS / 2;
            self.mark_period *= 2;
        }
        self.marks[self.marks_used].set(now, &slot.ledger);
        self.marks_used += 1;
        Some(())
    }
}
