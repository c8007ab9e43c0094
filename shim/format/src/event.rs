//! The timeline: one small record for each outermost call or console write that took time.

use crate::Word;
use crate::api::{Direction, FunctionId};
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
            8 => Detail::Bytes(Direction::Unknown, value),
            9 => Detail::Bytes(Direction::ToDevice, value),
            10 => Detail::Bytes(Direction::ToHost, value),
            11 => Detail::Bytes(Direction::OnDevice, value),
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
        for detail in copies.into_iter().chain(others) {
            let event = Event { start: 1 << 59, ticks: 1 << 47, function: 5, queue: !0, detail };
            let packed = PackedEvent::default();
            packed.set(event);
            assert_eq!(packed.get(), event);
        }
    }
}
