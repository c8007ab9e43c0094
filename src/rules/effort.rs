//! What each rank of a job spent its time on.

use crate::trace::model::{Process, Target, Trace};
use crate::units::{Count, Nanos};
use cuwhy_format::ledger::Activity;

/// Its place among an effort's parts.
const OWN_CODE: usize = 1;

/// A rank's working time by what it went to. Time in MPI and in NCCL's kernels is waiting.
pub struct Effort<'a> {
    pub process: &'a Process,
    pub index: usize,
    pub rank: u32,
    pub parts: [(&'static str, Nanos); 4],
    pub submissions: Count,
    pub in_mpi: Nanos,
    waiting: Nanos,
    /// How much less its time on the GPU may be, where that is sampled.
    pub doubt: Nanos,
    /// Pauses that its working time leaves out.
    pub paused: Nanos,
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
        let (submissions, in_mpi) = (thread.submissions, thread.looped(Activity::Ranks));
        let waiting = waiting + in_mpi;
        let paused = process.idle.iter().map(|span| span.end - span.start).sum();
        Some(Self {
            process,
            index,
            rank: process.info.rank?,
            parts,
            submissions,
            in_mpi,
            waiting,
            doubt,
            paused,
        })
    }

    /// Ranks that meet by other means wait for one another in their own code.
    pub fn total(&self, with_own_code: bool) -> Nanos {
        self.parts
            .iter()
            .enumerate()
            .filter(|(index, _)| with_own_code || *index != OWN_CODE)
            .map(|(_, (_, time))| *time)
            .sum()
    }
}

pub fn of_ranks(trace: &Trace) -> Vec<Effort<'_>> {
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
    efforts
}
