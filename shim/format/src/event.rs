//! The timeline: one small record for each outermost call or console write that took time.

use crate::Word;
use crate::api::{Direction, FunctionId};
use crate::row::Class;
use zerocopy::{FromBytes, IntoBytes, KnownLayout};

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

#[derive(Clone, Debug, Default, FromBytes, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct PackedEvent([Word; 3]);

impl PackedEvent {
    #[inline]
    pub fn set(&self, event: Event) {
        let (tag, value) = match event.detail {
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
        self.0[0].set(event.start << 4 | tag);
        self.0[1].set(event.ticks << 12 | u64::from(event.function));
        self.0[2].set(value << 16 | u64::from(event.queue));
    }

    #[inline]
    pub fn get(&self) -> Event {
        let [first, second, third] = self.0.each_ref().map(Word::get);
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
        Event {
            start: first >> 4,
            ticks: second >> 12,
            function: (second & 0xfff) as FunctionId,
            queue: third as u16,
            detail,
        }
    }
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
            let packed = PackedEvent::default();
            packed.set(event);
            assert_eq!(packed.get(), event);
        }
    }
}
