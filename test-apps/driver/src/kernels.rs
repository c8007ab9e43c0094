//! Host twins of the kernels in `src/kernels.ptx`. Any other kernel does nothing, at once.

use crate::state::State;
use crate::status::{ILLEGAL_ADDRESS, Result};

const SHORTEST_NS: u64 = 900;

#[derive(Clone, Copy)]
pub struct Twin {
    /// The size in bytes of each parameter.
    pub parameters: &'static [usize],
    /// Takes the parameters and the number of threads, and returns how long a GPU would take.
    pub run: fn(&State, &[u64], u64) -> Result<u64>,
}

pub fn twin(name: &str) -> Option<Twin> {
    match name {
        "advance" => Some(Twin { parameters: &[8, 4, 4], run: advance }),
        _ => None,
    }
}

fn advance(state: &State, parameters: &[u64], threads: u64) -> Result<u64> {
    let count = parameters[1].min(threads) as usize;
    if count > 0 {
        let values = state.range(parameters[0], count * size_of::<u32>()).ok_or(ILLEGAL_ADDRESS)?;
        // SAFETY: the range is inside an allocation, and the state is locked.
        let values = unsafe { std::slice::from_raw_parts_mut(values.cast::<u32>(), count) };
        values.iter_mut().for_each(|value| *value = value.wrapping_add(1));
    }
    Ok(parameters[2].max(SHORTEST_NS) * crate::scenario::slowdown())
}
