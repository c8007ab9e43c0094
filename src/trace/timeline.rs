//! One pass over the timeline, in constant memory.

use super::blocks::{Block, Clock};
use super::definitions::Definitions;
use super::model::{Event, Timeline};
use crate::units::{Bytes, Count};
use cuwhy_format::event::{self, Detail, PackedEvent};
use cuwhy_format::layout::CONSOLE;

const LONGEST_EVENTS: usize = 10;

#[derive(Default)]
pub struct Summary {
    events: u64,
    span: Option<(u64, u64)>,
    last_launch: Option<u64>,
    /// With their threads, longest first.
    longest: Vec<(event::Event, u64)>,
}

impl Summary {
    pub fn add(&mut self, block: &Block) {
        let mut thread = block.header.thread.get();
        for event in block.records::<PackedEvent>().map(|packed| packed.get()) {
            let end = event.start + event.ticks;
            match event.detail {
                Detail::Thread(next) => {
                    thread = next;
                    continue;
                }
                Detail::Launched(_) => self.last_launch = self.last_launch.max(Some(end)),
                _ => {}
            }
            self.events += 1;
            let (first, last) = self.span.unwrap_or((event.start, end));
            self.span = Some((first.min(event.start), last.max(end)));
            if self
                .longest
                .get(LONGEST_EVENTS - 1)
                .is_none_or(|(shortest, _)| event.ticks > shortest.ticks)
            {
                let place = self.longest.partition_point(|(longer, _)| longer.ticks >= event.ticks);
                self.longest.insert(place, (event, thread));
                self.longest.truncate(LONGEST_EVENTS);
            }
        }
    }

    pub fn finish(self, dropped: Count, clock: &Clock, names: &Definitions) -> Timeline {
        let resolve = |(event, thread): (event::Event, u64)| {
            let is_console = event.function == CONSOLE;
            Some(Event {
                start: clock.after_anchor(event.start),
                duration: clock.duration(event.ticks),
                thread,
                function: if is_console { None } else { Some(names.function(event.function)?) },
                queue: names.queues.get(&event.queue).copied().filter(|_| !is_console),
                target: match event.detail {
                    Detail::Launched(launch) => Some(names.target(launch, event.function)),
                    _ => None,
                },
                transfer: match event.detail {
                    Detail::Bytes(direction, bytes) => Some((direction, Bytes(bytes))),
                    _ => None,
                },
                status: if let Detail::Failed(status) = event.detail { status } else { 0 },
            })
        };
        Timeline {
            events: Count(self.events),
            dropped,
            span: self
                .span
                .map(|(first, last)| clock.after_anchor(first)..clock.after_anchor(last)),
            last_launch: self.last_launch.map(|ticks| clock.after_anchor(ticks)),
            longest: self.longest.into_iter().filter_map(resolve).collect(),
        }
    }
}
