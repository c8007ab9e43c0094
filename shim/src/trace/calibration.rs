//! Measures the clock's rate against the system's, over as much of the run as has passed.

use crate::cpu::clock;
use crate::os;
use cuwhy_format::layout::ClockAnchor;

const TRIES: usize = 5;

#[derive(Clone, Copy)]
pub struct Reading {
    ticks: u64,
    monotonic_ns: u64,
}

impl Reading {
    /// The tightest of a few tries, in case the thread was preempted between the clocks.
    pub fn now() -> Self {
        let read = |_| {
            let (before, monotonic_ns) = (clock::now(), os::clock::monotonic_ns());
            let spread = clock::now().saturating_sub(before);
            (spread, Self { ticks: before + spread / 2, monotonic_ns })
        };
        (1..TRIES).map(read).fold(read(0), |a, b| if b.0 < a.0 { b } else { a }).1
    }
}

/// One piece of code for every try, so that only the first finds it cold, or yet to be emulated.
#[inline(never)]
fn read_cost() -> u64 {
    clock::now().abs_diff(clock::now())
}

pub fn anchor(anchor: &ClockAnchor, reading: Reading) {
    let since = os::clock::monotonic_ns() - reading.monotonic_ns;
    anchor.unix_ns.set(os::clock::unix_ns().saturating_sub(since));
    anchor.ticks.set(reading.ticks);
    anchor.monotonic_ns.set(reading.monotonic_ns);
    let mut costs = [(); 15].map(|()| read_cost());
    costs.sort_unstable();
    anchor.read_cost.set(costs[costs.len() / 2]);
}

pub fn refine(anchor: &ClockAnchor) {
    let now = Reading::now();
    let ticks = u128::from(now.ticks.saturating_sub(anchor.ticks.get()));
    let ns = u128::from(now.monotonic_ns.saturating_sub(anchor.monotonic_ns.get()));
    anchor.ticks_per_second.set((ticks * 1_000_000_000 / ns.max(1)).max(1_000_000) as u64);
}
