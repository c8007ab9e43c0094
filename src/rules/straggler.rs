//! `straggler`: one rank holds the others back.

use super::Finding;
use super::case::weigh;
use crate::trace::model::{Process, Target, Trace};
use crate::units::Nanos;
use cuwhy_format::ledger::Activity;
use serde_json::json;

/// Ranks that do the same work differ by some percent.
const LEAST_EXCESS: f64 = 0.15;
/// Its place among an effort's parts.
const OWN_CODE: usize = 1;

/// A rank's working time by what it went to. Time in MPI and in NCCL's kernels is waiting.
struct Effort<'a> {
    process: &'a Process,
    index: usize,
    rank: u32,
    parts: [(&'static str, Nanos); 4],
    waiting: Nanos,
    /// How much less its time on the GPU may be, where that is sampled.
    doubt: Nanos,
    /// Pauses that its working time leaves out.
    paused: Nanos,
}

impl<'a> Effort<'a> {
    fn of((index, process): (usize, &'a Process)) -> Option<Self> {
        let (_, thread) = process.lead_thread()?;
        let is_nccl = |target: &Target| matches!(target, Target::Kernel(Some(name)) if name.contains("ncclDevKernel") || name.contains("ncclKernel"));
        let collectives = process.launches.iter().filter(|it| is_nccl(&it.target));
        let waiting: Nanos = collectives.filter_map(|it| Some(it.looped_gpu()?.total)).sum();
        let on_gpu = process
            .gpu_time()
            .map_or(thread.looped(Activity::Wait), |it| it.total)
            .min(process.working())
            - waiting;
        let doubt = process.gpu_time().map_or(Nanos::ZERO, |it| on_gpu + waiting - it.low);
        let exposed = |it| thread.looped(it).times(thread.exposure(it));
        // Its own code may overlap a collective that is waiting for nobody but itself.
        let own = thread.looped(Activity::OwnCode).min(process.working() - waiting - on_gpu);
        let calls =
            [Activity::Memory, Activity::Query, Activity::Setup].map(exposed).into_iter().sum();
        let parts = [
            ("its kernels and copies", on_gpu),
            ("its own code", own),
            ("console output", exposed(Activity::Console)),
            ("CUDA calls", calls),
        ];
        let waiting = waiting + thread.looped(Activity::Ranks);
        let paused = process.idle.iter().map(|span| span.end - span.start).sum();
        Some(Self { process, index, rank: process.info.rank?, parts, waiting, doubt, paused })
    }

    /// Ranks that meet by other means wait for one another in their own code.
    fn total(&self, with_own_code: bool) -> Nanos {
        self.parts
            .iter()
            .enumerate()
            .filter(|(index, _)| with_own_code || *index != OWN_CODE)
            .map(|(_, (_, time))| *time)
            .sum()
    }
}

fn median(mut times: Vec<Nanos>) -> Option<Nanos> {
    times.sort_unstable();
    times.get(times.len().checked_sub(1)? / 2).copied()
}

pub fn find(trace: &Trace) -> Option<Finding> {
    // A rank's helpers inherit its number.
    let mut efforts: Vec<_> = trace.processes.iter().enumerate().filter_map(Effort::of).collect();
    // A pause is no idleness if the others were waiting through it.
    let waiting = efforts.iter().map(|it| it.waiting).max().unwrap_or_default();
    for effort in &mut efforts {
        effort.paused = effort.paused.min(waiting);
        effort.parts[OWN_CODE].1 += effort.paused;
    }
    efforts.sort_by_key(|it| (it.rank, std::cmp::Reverse(it.total(true))));
    efforts.dedup_by_key(|it| it.rank);
    [true, false].into_iter().find_map(|with_own_code| judge(&efforts, with_own_code))
}

fn judge(efforts: &[Effort], with_own_code: bool) -> Option<Finding> {
    let slowest = efforts.iter().max_by_key(|it| it.total(with_own_code))?;
    let others = || efforts.iter().filter(|it| it.rank != slowest.rank);
    let usual = median(others().map(|it| it.total(with_own_code)).collect())?;
    let next = others().map(|it| it.total(with_own_code)).max()?;
    let (excess, working) =
        (slowest.total(with_own_code) - usual, slowest.process.working() + slowest.paused);
    (slowest.total(with_own_code) - next >= excess.times(0.5)
        && (excess - slowest.doubt).share_of(working) >= LEAST_EXCESS)
        .then_some(())?;
    let beyond = |index: usize| {
        Some((slowest.parts[index], median(others().map(|it| it.parts[index].1).collect())?))
    };
    let ((why, time), usual_part) = (0..slowest.parts.len())
        .filter_map(beyond)
        .max_by_key(|((_, time), usual)| *time - *usual)?;
    let (rank, host) = (slowest.rank, &slowest.process.info.host);
    Some(Finding {
        details: vec![format!(
            "It spent {time} on {why}, where the other ranks spent {usual_part}"
        )],
        evidence: json!({ "rank": rank, "host": host, "ranks": efforts.len(), "why": why, "time_ns": time, "usual_ns": usual_part }),
        // It is what the slow rank's own finding means for the job, so it comes before that.
        at_stake: working,
        fix: "Even out the ranks' work, or look at this rank's GPU, input and logging.".into(),
        processes: vec![slowest.index],
        ..weigh(excess, working, "its working time")?
            .finding("straggler", &format!("Rank {rank} on {host} fell behind the others by"))
    })
}
