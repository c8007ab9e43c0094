//! Estimates when each launch and copy ran. A trace has their mean times on the GPU, and the
//! moments at which the program's waits returned.

use super::events::{Span, length};
use rustc_hash::FxHashMap;

/// Work whose span may still move.
struct Pending {
    number: usize,
    ready: u64,
}

/// Each queue runs its work in order, as soon as it can.
#[derive(Default)]
pub struct Placement {
    /// By the number of the event that submitted the work.
    pub spans: FxHashMap<usize, Span>,
    queues: FxHashMap<u16, (u64, Vec<Pending>)>,
    /// The number of the latest wait for an event.
    last_event_wait: usize,
}

impl Placement {
    pub fn submit(&mut self, number: usize, queue: u16, ready: u64, ticks: u64) {
        let (free, pending) = self.queues.entry(queue).or_default();
        let start = ready.max(*free);
        *free = start.saturating_add(ticks);
        self.spans.insert(number, start..*free);
        pending.push(Pending { number, ready });
    }

    /// A wait for some queues has returned, so their work is over. If it blocked, only just.
    pub fn finish(&mut self, is_awaited: impl Fn(u16) -> bool, end: u64, has_blocked: bool) {
        let mut awaited: Vec<_> = (self.queues.iter_mut())
            .filter(|(queue, (_, pending))| !pending.is_empty() && is_awaited(**queue))
            .map(|(_, state)| state)
            .collect();
        awaited.sort_by_key(|(free, _)| std::cmp::Reverse(*free));
        for (index, (free, pending)) in awaited.into_iter().enumerate() {
            let mut limit = end;
            let mut stretch = if has_blocked && index == 0 { end.saturating_sub(*free) } else { 0 };
            let mut left: u64 = pending.iter().map(|it| length(&self.spans[&it.number])).sum();
            *free = (*free + stretch).min(end);
            for Pending { number, ready } in pending.drain(..).rev() {
                let Some(span) = self.spans.get_mut(&number) else { continue };
                let ticks = length(span);
                let share = (stretch as f64 * ticks as f64 / left.max(1) as f64) as u64;
                let last = (span.end + stretch).min(limit);
                *span = last.saturating_sub(ticks + share).max(ready).min(last)..last;
                (limit, left, stretch) = (span.start, left - ticks, stretch.saturating_sub(share));
            }
        }
    }

    /// The trace does not say which event was awaited. Programs keep one frame ahead at most, so it
    /// covers what came before the last such wait, and the rest too if that was over already.
    pub fn finish_event(&mut self, number: usize, wait: &Span, has_blocked: bool) {
        let since = std::mem::replace(&mut self.last_event_wait, number);
        let pending = self.queues.values().flat_map(|(_, pending)| pending);
        let older = pending.filter(|it| it.number < since).map(|it| self.spans[&it.number].end);
        if has_blocked && older.max().is_none_or(|end| end <= wait.start) {
            return self.finish(|_| true, wait.end, true);
        }
        let mut newer = Vec::new();
        for (queue, (free, pending)) in &mut self.queues {
            newer.extend(pending.extract_if(.., |it| it.number >= since).map(|it| (*queue, it)));
            *free = pending.last().map_or((*free).min(wait.start), |it| self.spans[&it.number].end);
        }
        self.finish(|_| true, wait.end, has_blocked);
        for (queue, Pending { number, ready }) in newer {
            self.submit(number, queue, ready, length(&self.spans[&number]));
        }
    }

    pub fn is_settled(&self) -> bool {
        self.queues.values().all(|(_, pending)| pending.is_empty())
    }

    /// Leaves every span where it is.
    pub fn settle(&mut self) {
        self.last_event_wait = 0;
        self.queues.values_mut().for_each(|(_, pending)| pending.clear());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_kernels(wait_ends: u64, has_blocked: bool) -> [Span; 2] {
        let mut placement = Placement::default();
        placement.submit(0, 1, 10, 100);
        placement.submit(1, 1, 20, 100);
        placement.finish(|_| true, wait_ends, has_blocked);
        [0, 1].map(|number| placement.spans[&number].clone())
    }

    #[test]
    fn a_wait_for_an_event_leaves_the_next_frame_running() {
        let mut placement = Placement::default();
        placement.submit(0, 1, 0, 150);
        placement.finish_event(1, &(5..6), false);
        placement.submit(2, 1, 10, 150);
        placement.finish_event(3, &(20..100), true);
        assert_eq!([&placement.spans[&0], &placement.spans[&2]], [&(0..100), &(100..250)]);
    }

    #[test]
    fn work_queues_and_fits_the_wait_for_it() {
        assert_eq!(two_kernels(500, false), [10..110, 110..210]);
        assert_eq!(two_kernels(410, true), [10..210, 210..410]);
        assert_eq!(two_kernels(150, true), [10..50, 50..150]);
    }
}
