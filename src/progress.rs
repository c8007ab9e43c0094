//! Shows on a terminal how far long work has got. Quick work shows nothing.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_millis(400);
const BATCH: u64 = 1024;

static IS_WANTED: AtomicBool = AtomicBool::new(true);

/// For a command that draws the terminal itself.
pub fn turn_off() {
    IS_WANTED.store(false, Relaxed);
}

pub struct Progress {
    bar: ProgressBar,
    is_shown: AtomicBool,
}

impl Progress {
    pub fn new(what: &'static str, steps: u64) -> Self {
        let style = ProgressStyle::with_template("cuwhy: {msg} {wide_bar} {percent:>3}%");
        let bar = ProgressBar::with_draw_target(Some(steps), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"))
            .with_message(what)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, is_shown: false.into() }
    }

    /// Counts steps that are too small to report one by one.
    pub fn counter(&self) -> impl FnMut() {
        let mut steps = 0;
        move || {
            steps += 1;
            if steps == BATCH {
                self.advance(std::mem::take(&mut steps));
            }
        }
    }

    pub fn advance(&self, steps: u64) {
        let is_due = self.bar.elapsed() >= PATIENCE && IS_WANTED.load(Relaxed);
        if is_due && !self.is_shown.swap(true, Relaxed) {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(steps);
    }
}
