//! Which part of a trace to read, and what its frames are.

use crate::units::Nanos;
use anyhow::{Result, ensure};
use std::ops::Range;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Start this long after the program did, such as 1.5s, 200ms or 2m
    #[arg(long, value_name = "TIME", value_parser = Nanos::parse)]
    pub from: Option<Nanos>,
    /// Stop this long after the program started
    #[arg(long, value_name = "TIME", value_parser = Nanos::parse)]
    pub to: Option<Nanos>,
    /// Take only this much of the end
    #[arg(long, value_name = "TIME", value_parser = Nanos::parse, conflicts_with_all = ["from", "to"])]
    pub last: Option<Nanos>,
    /// The kernel, call or NVTX range that occurs once in each frame [default: inferred]
    #[arg(long, value_name = "NAME")]
    pub frame: Option<String>,
}

impl Selection {
    pub(super) fn is_part(&self) -> bool {
        self.from.or(self.to).or(self.last).is_some()
    }

    /// The moments asked for.
    pub(super) fn range(&self, life: Range<Nanos>) -> Result<Range<Nanos>> {
        let (from, length) = (self.from.unwrap_or_default(), life.end - life.start);
        ensure!(self.to.is_none_or(|to| to > from), "--to has to be later than --from");
        ensure!(self.last != Some(Nanos::ZERO), "--last has to be more than nothing");
        ensure!(from < length, "--from is past the end of the trace, which covers {length}");
        let start = self.last.map_or(life.start + from, |last| life.end - last);
        Ok(start..self.to.map_or(Nanos(u64::MAX), |to| life.start + to))
    }
}
