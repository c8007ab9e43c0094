//! How often the program's descendants are looked at: often at first, and then less.

use crate::units::Nanos;
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Pace {
    began: Instant,
    last_look: Instant,
    pause: Duration,
}

impl Pace {
    pub fn start() -> Self {
        Self { began: Instant::now(), last_look: Instant::now(), pause: FIRST_PAUSE }
    }

    pub fn elapsed(&self) -> Nanos {
        Nanos(self.began.elapsed().as_nanos() as u64)
    }

    pub fn wait_ms(&self) -> u16 {
        self.pause.saturating_sub(self.last_look.elapsed()).as_millis() as u16 + 1
    }

    pub fn look_if_due(&mut self, look: impl FnOnce()) {
        if self.last_look.elapsed() >= self.pause {
            look();
            (self.last_look, self.pause) =
                (Instant::now(), (self.pause * 5 / 4).min(LONGEST_PAUSE));
        }
    }
}
