//! Books each outermost call, and the time before it, in the thread's ledger.

use super::pending::Pending;
use super::pulse::Pulse;
use super::work::Work;
use crate::driver::LEGACY_STREAM;
use cuwhy_format::Word;
use cuwhy_format::api::status::{NOT_READY, SUCCESS};
use cuwhy_format::api::{Direction, FunctionId, Kind};
use cuwhy_format::event::Detail;
use cuwhy_format::layout::Slot;
use cuwhy_format::ledger::{Activity, Scale, Stretch, Wait};

const NO_STREAK: u16 = u16::MAX;
/// What a copy or a free may take on an idle GPU. Pageable memory moves at a few GB/s.
const COPY_US: u64 = 30;
const COPY_BYTES_PER_US: u64 = 2000;
const FREE_US: u64 = 1000;

#[repr(C)]
pub struct Account {
    slot: &'static Slot,
    /// The end of this thread's previous call, or 0.
    previous_end: u64,
    /// The slot's console time that has been booked, and its value as this call began.
    console_booked: u64,
    next_pulse: u64,
    /// The queue of the previous call, if that was a launch; otherwise `NO_STREAK`.
    streak: u16,
    console_at_start: u64,
    /// `console_booked` when a poll last found the GPU busy, if one has since the last wait.
    console_at_refusal: Option<u64>,
    scale: Scale,
    stretch: Stretch,
    pending: Pending,
    pub pulse: Pulse,
}

impl Account {
    pub fn new(slot: &'static Slot, number: u32, scale: Scale) -> Self {
        Self {
            slot,
            previous_end: 0,
            console_booked: 0,
            console_at_start: 0,
            console_at_refusal: None,
            next_pulse: 0,
            streak: NO_STREAK,
            scale,
            stretch: Stretch::default(),
            pending: Pending::default(),
            pulse: Pulse::new(number, scale),
        }
    }

    pub fn adopt(&mut self) {
        (self.previous_end, self.next_pulse) = (0, 0);
        self.pulse.adopt();
        self.end_streak();
    }

    #[inline]
    pub fn is_first_call(&self) -> bool {
        self.slot.last_ticks.get() == 0
    }

    /// The time that has gone to timed calls.
    pub fn in_calls(&self) -> u64 {
        let ledger = &self.slot.ledger;
        ledger.spent[Activity::Launch as usize..].iter().map(Word::get).sum::<u64>()
            + ledger.startup.get()
    }

    #[inline]
    fn console_ticks(&self) -> u64 {
        self.slot.console_ticks.get() + self.slot.behind_ticks.get()
    }

    #[inline(always)]
    pub fn begin(&mut self, function: FunctionId, start: u64) {
        self.console_at_start = self.console_ticks();
        self.slot.in_flight_since.set(start);
        self.slot.in_flight.set(u64::from(function) + 1);
    }

    /// Whether a submission only follows a launch on the same queue, which changes few figures.
    #[inline(always)]
    pub fn is_streak(&self, queue: u16, end: u64) -> bool {
        self.streak == queue && self.console_ticks() == self.console_booked && end < self.next_pulse
    }

    #[inline(always)]
    pub fn continue_streak(&mut self, activity: Activity, start: u64, end: u64) {
        let ledger = &self.slot.ledger;
        ledger.spent[Activity::OwnCode as usize].add(start.saturating_sub(self.previous_end));
        ledger.spent[activity as usize].add(end - start);
        ledger.submissions.add(1);
        self.previous_end = end;
        self.slot.last_ticks.set(end);
        self.slot.in_flight.set(0);
    }

    /// Books any other submission that `begin` was not told of. It is one that never waits.
    pub fn end_express(&mut self, kind: Kind, work: &Work, end: u64) {
        self.console_at_start = self.console_ticks();
        self.end(
            if matches!(kind, Kind::Launch(_)) { kind } else { Kind::Fill },
            work,
            SUCCESS,
            false,
            end,
        );
    }

    #[inline]
    fn end_streak(&mut self) {
        if std::mem::replace(&mut self.streak, NO_STREAK) != NO_STREAK {
            self.stretch.note_launch(&self.slot.ledger);
        }
    }

    #[inline(always)]
    pub fn end(&mut self, kind: Kind, work: &Work, status: u32, is_startup: bool, end: u64) {
        let (slot, ledger) = (self.slot, &self.slot.ledger);
        self.end_streak();
        let start = slot.in_flight_since.get();
        let gap = if self.previous_end == 0 { 0 } else { start.saturating_sub(self.previous_end) };
        let console = (self.console_at_start - self.console_booked).min(gap);
        ledger.spent[Activity::Console as usize].add(console);
        ledger.spent[Activity::OwnCode as usize].add(gap - console);
        // A kernel's printf is written inside a wait. That time is booked with the next gap.
        let ticks = (end - start).saturating_sub(self.console_ticks() - self.console_at_start);
        self.console_booked = self.console_at_start;
        self.previous_end = start + ticks;

        let spent = &ledger.spent[Activity::of(kind) as usize];
        if is_startup {
            ledger.startup.add(ticks);
        } else if status == NOT_READY {
            spent.add(ticks);
            self.console_at_refusal = Some(self.console_booked);
        } else if status != SUCCESS || matches!(work.detail, Detail::Captured(_)) {
            spent.add(ticks);
        } else if let Kind::Launch(_) = kind {
            spent.add(ticks);
            self.submit(work);
            self.streak = work.queue;
        } else {
            self.book_other(kind, work, spent, ticks);
        }
        if end >= self.next_pulse {
            self.next_pulse = self.pulse.beat(slot, start, end);
        }
        slot.last_ticks.set(end);
        slot.in_flight.set(0);
    }

    #[inline(always)]
    fn submit(&mut self, work: &Work) {
        self.stretch.submit(&self.slot.ledger);
        self.pending.add(work.stream.unwrap_or(LEGACY_STREAM));
    }

    fn book_other(&mut self, kind: Kind, work: &Work, spent: &Word, ticks: u64) {
        self.pulse.after_wait(ticks);
        let microsecond = self.scale.microsecond;
        let stream = work.stream.unwrap_or(LEGACY_STREAM);
        let (direction, bytes) = (work.detail.transfer())
            .map_or((Direction::Unknown, 0), |(route, bytes)| (route.direction, bytes));
        let transfer = (COPY_US + bytes / COPY_BYTES_PER_US) * microsecond;
        // An asynchronous copy into pageable memory waits all the same.
        let copy_waits = match direction {
            Direction::OnDevice => false,
            Direction::ToDevice => !work.is_async,
            Direction::ToHost | Direction::Unknown => !work.is_async || ticks > transfer,
        };
        // A wait for one stream or event, or for everything.
        let awaited = match kind {
            Kind::WaitDevice => Some(None),
            Kind::Free(_) if !work.is_async && ticks > FREE_US * microsecond => Some(None),
            Kind::WaitStream => Some(Some(stream)),
            Kind::WaitEvent => Some(Some(work.event)),
            Kind::Copy(_) if copy_waits => Some(Some(stream)),
            Kind::Poll if self.pending.holds(work.event) => Some(Some(work.event)),
            _ => None,
        };
        if let Some(handle) = awaited {
            let wait = Wait {
                ticks,
                allowance: if matches!(kind, Kind::Copy(_)) { transfer } else { 0 },
                has_polled: self.console_at_refusal.take() == Some(self.console_booked)
                    && kind == Kind::Poll,
                drains: self.pending.finish(handle),
            };
            self.stretch.wait(&self.slot.ledger, wait, self.scale);
        }
        spent.add(ticks);
        match kind {
            Kind::Copy(_) if copy_waits => {
                self.slot.ledger.submissions.add(1);
                self.slot.ledger.awaited.add(1);
            }
            Kind::Copy(_) | Kind::Fill => self.submit(work),
            Kind::RecordEvent => self.pending.record(stream, work.event),
            _ => {}
        }
    }
}
