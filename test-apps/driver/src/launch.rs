//! Kernel launches.

use crate::kernels::Twin;
use crate::scenario;
use crate::state::{self, Handle, State};
use crate::status::*;
use crate::stream::{PER_THREAD, synchronize, take};

const MOST_THREADS: u64 = 1024;
/// A kernel with no twin is launched at once, for measuring what cuwhy adds.
const LAUNCH_NS: u64 = 2500;

/// A launch with its parameters copied, as a graph keeps it.
#[derive(Clone)]
pub struct Work {
    twin: Option<Twin>,
    parameters: Vec<u64>,
    threads: u64,
    pub node: Node,
}

/// The start of `CUDA_KERNEL_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Node {
    kernel: Handle,
    shape: [[u32; 3]; 2],
    shared_bytes: u32,
}

#[repr(C)]
pub struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
}

impl State {
    pub fn submit(&mut self, stream: Handle, work: Work) -> Result {
        if let Some(capture) = &mut self.stream(stream)?.capture {
            capture.work.push(work);
            return if capture.is_broken { Err(CAPTURE_INVALIDATED) } else { Ok(()) };
        }
        let Some(twin) = work.twin else { return Ok(()) };
        let result = (twin.run)(self, &work.parameters, work.threads);
        let done = self.stream(stream)?.occupy(result.unwrap_or(0));
        self.fault = self.fault.or(result.err().map(|fault| (fault, done)));
        Ok(())
    }
}

/// # Safety
/// `parameters` must be as the kernel takes them.
unsafe fn launch(kernel: Handle, config: &Config, parameters: *const *const u8) -> Result {
    let mut state = state::in_context()?;
    let twin = state.kernels.get(kernel)?.twin;
    let [blocks, block] = [config.grid, config.block]
        .map(|size| size.map(u64::from).into_iter().fold(1, u64::saturating_mul));
    if blocks == 0 || block == 0 {
        return Err(INVALID_VALUE.because("A dimension is zero"));
    }
    if block > MOST_THREADS {
        return Err(INVALID_VALUE.because("A block can have at most 1024 threads"));
    }
    let sizes = twin.map_or(&[][..], |twin| twin.parameters);
    let read = |(index, size): (usize, &usize)| {
        let mut bytes = [0; 8];
        // SAFETY: as the caller promises.
        unsafe { parameters.add(index).read().copy_to(bytes.as_mut_ptr(), *size) };
        u64::from_le_bytes(bytes)
    };
    (sizes.is_empty() || !parameters.is_null()).then_some(()).ok_or(INVALID_VALUE)?;
    let parameters = sizes.iter().enumerate().map(read).collect();
    let node =
        Node { kernel, shape: [config.grid, config.block], shared_bytes: config.shared_bytes };
    twin.inspect(|_| take(LAUNCH_NS));
    state.submit(
        config.stream,
        Work { twin, parameters, threads: blocks.saturating_mul(block), node },
    )?;
    let waits = scenario::launches_block() && state.stream(config.stream)?.capture.is_none();
    drop(state);
    if waits { synchronize(|state| state.stream_done(config.stream)) } else { Ok(()) }
}

exports! {
    fn cuLaunchKernel(
        kernel: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        shared_bytes: u32, stream: Handle, parameters: *const *const u8, _: usize,
    ) {
        launch(kernel, &Config { grid: [x, y, z], block: [width, height, depth], shared_bytes, stream }, parameters)
    }

    fn cuLaunchKernel_ptsz(
        kernel: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        shared_bytes: u32, stream: Handle, parameters: *const *const u8, _: usize,
    ) {
        let stream = if stream == 0 { PER_THREAD } else { stream };
        launch(kernel, &Config { grid: [x, y, z], block: [width, height, depth], shared_bytes, stream }, parameters)
    }

    fn cuLaunchCooperativeKernel(
        kernel: Handle, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        shared_bytes: u32, stream: Handle, parameters: *const *const u8,
    ) {
        launch(kernel, &Config { grid: [x, y, z], block: [width, height, depth], shared_bytes, stream }, parameters)
    }

    fn cuLaunchKernelEx(config: *const Config, kernel: Handle, parameters: *const *const u8, _: usize) {
        crate::device::current()?;
        launch(kernel, config.as_ref().ok_or(INVALID_VALUE)?, parameters)
    }
}
