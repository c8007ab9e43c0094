//! Spreads the files of a large job over the machine's cores.

use rayon::prelude::*;

/// Each thread holds one process's working set, and a login node has other users.
const MOST_THREADS: usize = 8;

/// The results are in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if rayon::current_thread_index().is_some() {
        return items.par_iter().map(&work).collect();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if items.len() > 1 { cores.min(MOST_THREADS) } else { 1 };
    match (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build()) {
        Some(Ok(pool)) => pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()),
        _ => items.iter().map(&work).collect(),
    }
}
