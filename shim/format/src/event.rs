//! The timeline: one small record for each outermost call or console write that took time.

use crate::api::{Direction, FunctionId};
use crate::row::Class;
use std::num::NonZeroU32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    /// The events after this one are another thread's.
    Thread(u64),
    Failed(u32),
    /// A launch definition.
    Launched(u32),
    Captured(u32),
    Bytes(Direction, u64),
    /// A large copy from or to host memory that is not pinned.
    Pageable(Direction, u64),
    /// A label definition.
    Labelled(u32),
    /// The call started the driver or created a context.
    Startup,
}

/// From this size a copy's time is mostly its transfer, and its memory is asked about.
pub const LARGE_BYTES: u64 = 64 << 10;

const DIRECTIONS: [Direction; 4] =
    [Direction::Unknown, Direction::ToDevice, Direction::ToHost, Direction::OnDevice];

/// The subject of a row of copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub direction: Direction,
    pub is_large: bool,
    pub is_pageable: bool,
}

impl Route {
    #[inline]
    pub fn pack(self) -> u32 {
        self.direction as u32 | u32::from(self.is_large) << 2 | u32::from(self.is_pageable) << 3
    }

    pub fn unpack(subject: u32) -> Self {
        let direction = DIRECTIONS[subject as usize % 4];
        Self { direction, is_large: subject & 4 != 0, is_pageable: subject & 8 != 0 }
    }
}

impl Detail {
    #[inline]
    pub fn transfer(self) -> Option<(Route, u64)> {
        let (Self::Bytes(direction, bytes) | Self::Pageable(direction, bytes)) = self else {
            return None;
        };
        let is_pageable = matches!(self, Self::Pageable(..));
        Some((Route { direction, is_large: bytes >= LARGE_BYTES, is_pageable }, bytes))
    }

    /// The class, subject and amount of the row that counts such a call.
    #[inline]
    pub fn row(self) -> (Class, u32, u64) {
        match (self, self.transfer()) {
            (_, Some((route, bytes))) => (Class::Call, route.pack(), bytes),
            (Self::Launched(launch), _) => (Class::Launch, launch, 0),
            (Self::Captured(launch), _) => (Class::Captured, launch, 0),
            (Self::Labelled(label), _) => (Class::Call, label, 0),
            _ => (Class::Call, 0, 0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// Ticks since the clock anchor.
    pub start: u64,
    pub ticks: u64,
    pub function: FunctionId,
    /// A queue definition or 0. For a console write, the descriptor.
    pub queue: u16,
    pub detail: Detail,
}

/// The words of an event's long form. Its short form is one word.
pub const LONG_WORDS: usize = 3;
const SHORT_TAG: u32 = 7;

/// The low 31 bits of a short form: what was launched, by which function and on which queue.
#[derive(Clone, Copy, Debug)]
pub struct Brief(NonZeroU32);

impl Brief {
    /// `None` for anything but a launch whose numbers are small.
    #[inline]
    pub fn of(function: FunctionId, queue: u16, detail: Detail) -> Option<Self> {
        let Detail::Launched(launch) = detail else { return None };
        let (function, queue) = (u32::from(function), u32::from(queue));
        (function >> 11 | queue >> 4 | launch >> 12 == 0).then_some(())?;
        NonZeroU32::new(launch << 19 | queue << 15 | function << 4 | SHORT_TAG).map(Self)
    }

    /// The short form of a quick launch that starts soon after the end of the event before it.
    #[inline(always)]
    pub fn short(self, gap: u64, ticks: u64) -> Option<u64> {
        (gap >> 18 | ticks >> 15 == 0).then(|| gap << 46 | ticks << 31 | u64::from(self.0.get()))
    }
}

impl Event {
    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.start.wrapping_add(self.ticks)
    }

    #[inline(always)]
    pub fn long(&self) -> [u64; LONG_WORDS] {
        let (tag, value) = match self.detail {
            Detail::None => (0, 0),
            Detail::Thread(thread) => (1, thread),
            Detail::Failed(status) => (2, status.into()),
            Detail::Launched(launch) => (3, launch.into()),
            Detail::Captured(launch) => (4, launch.into()),
            Detail::Bytes(direction, bytes) => (8 + direction as u64, bytes),
            Detail::Pageable(direction, bytes) => (12 + direction as u64, bytes),
            Detail::Labelled(label) => (5, label.into()),
            Detail::Startup => (6, 0),
        };
        [
            self.start << 4 | tag,
            self.ticks << 12 | u64::from(self.function),
            value << 16 | u64::from(self.queue),
        ]
    }

    #[inline]
    fn from_short(word: u64, previous_end: u64) -> Self {
        Self {
            start: previous_end + (word >> 46),
            ticks: word >> 31 & 0x7fff,
            function: (word >> 4 & 0x7ff) as FunctionId,
            queue: (word >> 15 & 0xf) as u16,
            detail: Detail::Launched(word as u32 >> 19 & 0xfff),
        }
    }

    #[inline]
    fn from_long([first, second, third]: [u64; LONG_WORDS]) -> Self {
        let value = third >> 16;
        let detail = match first & 0xf {
            1 => Detail::Thread(value),
            2 => Detail::Failed(value as u32),
            3 => Detail::Launched(value as u32),
            4 => Detail::Captured(value as u32),
            6 => Detail::Startup,
            5 => Detail::Labelled(value as u32),
            tag @ 8..12 => Detail::Bytes(DIRECTIONS[tag as usize % 4], value),
            tag @ 12.. => Detail::Pageable(DIRECTIONS[tag as usize % 4], value),
            _ => Detail::None,
        };
        Self {
            start: first >> 4,
            ticks: second >> 12,
            function: (second & 0xfff) as FunctionId,
            queue: third as u16,
            detail,
        }
    }
}

/// The events in a block's words. The first has the long form, so that a block stands alone.
#[inline]
pub fn unpack(mut words: impl Iterator<Item = u64>) -> impl Iterator<Item = Event> {
    let mut previous_end = 0;
    std::iter::from_fn(move || {
        let first = words.next()?;
        let event = match first as u32 & 0xf {
            SHORT_TAG => Event::from_short(first, previous_end),
            _ => Event::from_long([first, words.next()?, words.next()?]),
        };
        previous_end = event.end();
        Some(event)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_detail_survives_packing() {
        use Direction::*;
        let copies = [Unknown, ToDevice, ToHost, OnDevice].map(|way| Detail::Bytes(way, 1 << 40));
        let others =
            [Detail::Thread(9), Detail::Failed(2), Detail::Launched(3), Detail::Captured(4)];
        for detail in copies
            .into_iter()
            .chain(others)
            .chain([Detail::Pageable(ToHost, 9), Detail::Labelled(7)])
        {
            let event = Event { start: 1 << 59, ticks: 1 << 47, function: 5, queue: !0, detail };
            assert_eq!(Vec::from_iter(unpack(event.long().into_iter())), [event]);
        }
    }

    #[test]
    fn a_launch_is_short_only_if_nothing_of_it_is_lost() {
        let before = Event { start: 90, ticks: 10, function: 1, queue: 0, detail: Detail::None };
        let largest = [0x3ffff, 0x7fff, 0x7ff, 0xf, 0xfff];
        let pack = |[gap, ticks, function, queue, launch]: [u64; 5]| {
            let (function, queue) = (function as u16, queue as u16);
            let detail = Detail::Launched(launch as u32);
            let word = Brief::of(function, queue, detail)?.short(gap, ticks)?;
            Some((word, Event { start: 100 + gap, ticks, function, queue, detail }))
        };
        for field in 0..largest.len() {
            let mut fields = [0; 5];
            fields[field] = largest[field];
            let (word, event) = pack(fields).unwrap();
            let words = before.long().into_iter().chain([word]).chain(before.long());
            assert_eq!(Vec::from_iter(unpack(words)), [before, event, before]);
            fields[field] += 1;
            assert_eq!(pack(fields), None);
        }
    }

    #[test]
    fn the_short_form_is_as_format_1_has_it() {
        let launch =
            Event { start: 5, ticks: 4, function: 1, queue: 2, detail: Detail::Launched(3) };
        assert_eq!(Vec::from_iter(unpack([0x0001_4002_0019_0017].into_iter())), [launch]);
    }

    #[test]
    fn half_an_event_is_none() {
        assert_eq!(unpack([3, 0].into_iter()).count(), 0);
    }
}
