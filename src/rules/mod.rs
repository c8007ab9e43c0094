//! A rule reads the model and returns findings. To add one, write its file and list it in `RULES`.

mod console_stall;
mod failed_call;
pub mod failures;
mod hot_query;
mod no_gpu_work;

use crate::trace::model::{Process, Stack, Trace};
use crate::units::{Nanos, percent};
use serde::Serialize;
use serde_json::Value;
use std::cmp::Reverse;

const RULES: &[fn(&Trace) -> Vec<Finding>] =
    &[failed_call::find, no_gpu_work::find, console_stall::find, hot_query::find];

/// A loss is a warning from this share of its process's working time, and a note from the next.
const WARNING_SHARE: f64 = 0.05;
const NOTE_SHARE: f64 = 0.02;
/// In a very short run one slow call is a large share, and nobody would notice it.
const SMALLEST_LOSS: Nanos = Nanos::millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub id: &'static str,
    pub severity: Severity,
    /// What happened and what it cost, in one line.
    pub summary: String,
    /// What was seen, for people, a line each.
    pub details: Vec<String>,
    /// The same, for programs.
    pub evidence: Value,
    pub lost: Option<Nanos>,
    pub stack: Option<Stack>,
    pub fix: String,
    /// Findings with the same id and subject are one finding that several processes share.
    pub subject: String,
    pub pids: Vec<u64>,
}

/// What a loss amounts to in its process.
struct Loss {
    severity: Severity,
    /// Such as "7.3 s (80% of working time)".
    text: String,
}

fn weigh(lost: Nanos, process: &Process) -> Option<Loss> {
    let share = lost.share_of(process.working()).min(1.0);
    let severity = if share >= WARNING_SHARE { Severity::Warning } else { Severity::Note };
    let text = format!("{lost} ({} of working time)", percent(share));
    (lost >= SMALLEST_LOSS && share >= NOTE_SHARE).then_some(Loss { severity, text })
}

/// Errors first, in the order of their happening, and then by the time at stake.
pub fn apply(trace: &Trace) -> Vec<Finding> {
    let mut all: Vec<_> = RULES.iter().flat_map(|rule| rule(trace)).collect();
    all.sort_by_key(|finding| (finding.severity, Reverse(finding.lost)));
    let mut merged: Vec<Finding> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for finding in all {
        let position =
            *positions.entry((finding.id, finding.subject.clone())).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(worst) => worst.pids.extend(finding.pids),
            None => merged.push(finding),
        }
    }
    for finding in &mut merged {
        finding.pids.sort_unstable();
        finding.pids.dedup();
    }
    merged
}
