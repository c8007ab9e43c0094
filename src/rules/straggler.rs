//! `straggler`: some ranks hold the others back.

use super::case::weigh;
use super::effort::{self, Effort};
use super::{Finding, Severity};
use crate::names::joined;
use crate::trace::model::Trace;
use crate::units::{Nanos, ranges};
use serde_json::json;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Ranks that do the same work differ by some percent.
const LEAST_EXCESS: f64 = 0.15;
/// Time in MPI is sending too, so alone it is a warning only from this share.
const MOST_IN_MPI: f64 = 0.5;
const MOST_HOSTS: usize = 3;

fn median<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    let middle = values.len().checked_sub(1)? / 2;
    Some(values.swap_remove(middle))
}

fn who(ranks: &BTreeSet<u32>) -> String {
    format!("{} {}", if ranks.len() == 1 { "Rank" } else { "Ranks" }, ranges(ranks.iter().copied()))
}

pub fn find(trace: &Trace) -> Option<Finding> {
    let mut efforts = effort::of_ranks(trace);
    let slow = [true, false].into_iter().find_map(|with_own| slow_ranks(&mut efforts, with_own));
    slow.or_else(|| waiting_in_mpi(trace, &efforts))
}

fn slow_ranks(efforts: &mut [Effort], with_own_code: bool) -> Option<Finding> {
    let total = |it: &Effort| it.total(with_own_code);
    efforts.sort_by_key(|it| Reverse(total(it)));
    let gap = |count: &usize| total(&efforts[count - 1]) - total(&efforts[*count]);
    let count = (1..=efforts.len() / 2).max_by_key(gap)?;
    let ((slow, others), slowest) = (efforts.split_at(count), &efforts[0]);
    let excess = total(slowest) - median(others.iter().map(total))?;
    let working = slowest.process.working() + slowest.paused;
    let stands_out = gap(&count) >= excess.times(0.5)
        && (excess - slowest.doubt).share_of(working) >= LEAST_EXCESS;
    // Otherwise they are separate tasks, some longer than others.
    let was_awaited =
        median(others.iter().map(|it| it.process.working()))? + excess.times(0.5) >= working;
    let share_of_work =
        median(others.iter().map(|it| it.submissions))?.share_of(slowest.submissions);
    (stands_out && (was_awaited || (0.8..=1.25).contains(&share_of_work))).then_some(())?;

    let beyond = |index: usize| {
        Some((slowest.parts[index], median(others.iter().map(|it| it.parts[index].1))?))
    };
    let parts = (0..slowest.parts.len()).filter_map(beyond);
    let ((why, time), usual) = parts.max_by_key(|((_, time), usual)| *time - *usual)?;
    let hosts: BTreeSet<_> = slow.iter().map(|it| it.process.info.host.clone()).collect();
    let place =
        if hosts.len() > MOST_HOSTS { format!("{} hosts", hosts.len()) } else { joined(hosts)? };
    let (rank, host) = (slowest.rank, &slowest.process.info.host);
    let summary = format!(
        "{} on {place} fell behind the others by",
        who(&slow.iter().map(|it| it.rank).collect())
    );
    Some(Finding {
        details: vec![format!(
            "Rank {rank} spent {time} on {why}, where the other ranks spent {usual}"
        )],
        evidence: json!({ "rank": rank, "host": host, "ranks": efforts.len(), "why": why, "time_ns": time, "usual_ns": usual }),
        // It is what the slow rank's own finding means for the job, so it comes before that.
        at_stake: working,
        fix: "Even out the ranks' work, or look at this rank's GPU, input and logging.".into(),
        processes: slow.iter().map(|it| it.index).collect(),
        ..weigh(excess, working, "its working time")?.finding("straggler", &summary)
    })
}

/// The slow rank may be one that left no trace, or another in each step.
fn waiting_in_mpi(trace: &Trace, efforts: &[Effort]) -> Option<Finding> {
    let waiting = median(efforts.iter().map(|it| it.in_mpi))?;
    let working: Nanos = median(efforts.iter().map(|it| it.process.working()))?;
    let share = Some(waiting.share_of(working)).filter(|share| *share >= LEAST_EXCESS)?;
    let unseen = trace.ranks_without_cuda();
    let (detail, fix) = match unseen.is_empty() {
        true => (
            "No rank is slower than the others throughout".into(),
            "Even out the work of each step, send less or less often, or overlap messages with kernels.",
        ),
        false => (
            format!("{} never called CUDA", who(&unseen)),
            "Look there for a silent fall back to the CPU, or for work that the others wait for.",
        ),
    };
    let loss = weigh(waiting, working, "working time")?;
    Some(Finding {
        severity: if share >= MOST_IN_MPI || !unseen.is_empty() {
            Severity::Warning
        } else {
            Severity::Note
        },
        details: vec![detail],
        evidence: json!({ "ranks": efforts.len(), "waiting_ns": waiting, "without_cuda": unseen }),
        lost: None,
        at_stake: waiting,
        fix: fix.into(),
        ..loss.finding("straggler", "The median rank waited in MPI for")
    })
}
