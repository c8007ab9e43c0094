//! What every app starts with: a context, a stream, the kernel and a buffer of counters.

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchArgs, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use std::sync::Arc;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const COUNT: u32 = 256;
pub const ONE_BLOCK: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (COUNT, 1, 1), shared_mem_bytes: 0 };

pub struct Gpu {
    pub context: Arc<CudaContext>,
    pub stream: Arc<CudaStream>,
    pub counters: CudaSlice<u32>,
    advance: CudaFunction,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let context = CudaContext::new(0)?;
        // SAFETY: the apps wait for their streams themselves.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        let module = context.load_module(Ptx::from_src(include_str!("kernels.ptx")))?;
        let advance = module.load_function("advance")?;
        let counters = stream.alloc_zeros(COUNT as usize)?;
        Ok(Self { context, stream, counters, advance })
    }

    /// A launch that adds 1 to each counter and takes that long. It is sound with any shape.
    pub fn advance<'a>(&'a self, busy_ns: &'a u32) -> LaunchArgs<'a> {
        let mut launch = self.stream.launch_builder(&self.advance);
        launch.arg(&self.counters).arg(&COUNT).arg(busy_ns);
        launch
    }

    pub fn expect_counters(&self, expected: u32) -> Result {
        let counters = self.stream.clone_dtoh(&self.counters)?;
        self.stream.synchronize()?;
        expect(&counters, expected)
    }
}

pub fn expect(counters: &[u32], expected: u32) -> Result {
    match counters.iter().find(|counter| **counter != expected) {
        Some(wrong) => Err(format!("a counter is {wrong}, and should be {expected}").into()),
        None => Ok(()),
    }
}
