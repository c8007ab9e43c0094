//! How much of a GPU a launch can fill, worked out as NVIDIA's occupancy calculator does.

use crate::trace::model::{Launches, Process};
use serde::Serialize;

const WARP_THREADS: u64 = 32;
/// A warp gets its registers in units of this many.
const REGISTER_UNIT: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// A multiprocessor holds only so many blocks and threads.
    BlockSize,
    Registers,
    SharedMemory,
    Grid,
}

#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    /// The share of a multiprocessor's threads that its blocks can take.
    pub theoretical: f64,
    /// The share of the whole GPU's, given the size of the grid.
    pub filled: f64,
    pub limit: Option<Limit>,
    pub multiprocessors: u32,
}

pub fn product(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

pub fn of(launches: &Launches, process: &Process) -> Option<Occupancy> {
    let (device, shape) = (process.device(launches.device)?, launches.shape?);
    let (limits, capability) = (device.limits?, device.compute_capability?);
    // Each part of a multiprocessor has its own registers.
    let parts = if capability == (6, 0) { 2 } else { 4 };
    let shared_unit = if capability < (8, 0) { 256 } else { 128 };
    let build = launches.build.as_ref()?;
    let warps = product(shape.block).div_ceil(WARP_THREADS);
    let most_warps = u64::from(limits.threads) / WARP_THREADS;
    let by_size = most_warps.checked_div(warps)?.min(limits.blocks.into());
    let registers = (u64::from(build.registers?) * WARP_THREADS).next_multiple_of(REGISTER_UNIT);
    let by_registers = (u64::from(limits.registers) / parts)
        .checked_div(registers)
        .map(|each| each * parts / warps);
    let shared = [build.shared_bytes?, shape.dynamic_shared_bytes, limits.reserved_shared_bytes]
        .map(u64::from);
    let by_shared = u64::from(limits.shared_bytes)
        .checked_div(shared.iter().sum::<u64>().next_multiple_of(shared_unit));
    let bounds = [
        (Some(by_size), Limit::BlockSize),
        (by_registers, Limit::Registers),
        (by_shared, Limit::SharedMemory),
    ];
    let (blocks, limit) = bounds
        .into_iter()
        .filter_map(|(blocks, limit)| Some((blocks?, limit)))
        .min_by_key(|(blocks, _)| *blocks)?;
    let theoretical =
        Some((blocks * warps) as f64 / most_warps as f64).filter(|share| *share > 0.0)?;
    let grid_share =
        (product(shape.grid) as f64 / (blocks as f64 * f64::from(limits.multiprocessors))).min(1.0);
    let limit = if grid_share < theoretical {
        Some(Limit::Grid)
    } else {
        (theoretical < 1.0).then_some(limit)
    };
    Some(Occupancy {
        theoretical,
        filled: theoretical * grid_share,
        limit,
        multiprocessors: limits.multiprocessors,
    })
}
