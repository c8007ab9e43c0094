//! What every app starts with: a context, a stream, the kernel and a buffer of counters.

use cudarc::driver::sys::{self, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchArgs, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const COUNT: u32 = 256;
pub const KERNELS: &str = include_str!("kernels.ptx");

pub struct Gpu {
    pub context: Arc<CudaContext>,
    pub stream: Arc<CudaStream>,
    pub counters: CudaSlice<u32>,
    /// Two blocks for each multiprocessor, which all run at once.
    pub shape: LaunchConfig,
    pub advance: CudaFunction,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        Self::with(Ptx::from_src(KERNELS))
    }

    /// The image has to hold an `advance`.
    pub fn with(image: Ptx) -> Result<Self> {
        let context = CudaContext::new(0)?;
        // SAFETY: the apps wait for their streams themselves.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        let advance = context.load_module(image)?.load_function("advance")?;
        let counters = stream.alloc_zeros(COUNT as usize)?;
        let blocks = 2 * context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32;
        let shape = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (COUNT, 1, 1),
            shared_mem_bytes: 0,
        };
        Ok(Self { context, stream, counters, shape, advance })
    }

    /// Launches the kernel in its usual shape, to take that long.
    pub fn launch(&self, busy_us: u32) -> Result {
        // SAFETY: see `advance`.
        unsafe { self.advance(&(busy_us * 1000)).launch(self.shape) }?;
        Ok(())
    }

    /// The same, and waits for it.
    pub fn frame(&self, busy_us: u32) -> Result {
        self.launch(busy_us)?;
        Ok(self.stream.synchronize()?)
    }

    /// That many frames, and a check of their result.
    pub fn frames(&self, count: u32, busy_us: u32) -> Result {
        (0..count).try_for_each(|_| self.frame(busy_us))?;
        self.expect_counters(count)
    }

    pub fn capture(&self, launches: u32, busy_us: u32) -> Result<sys::CUgraph> {
        let mut graph = std::ptr::null_mut();
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        (0..launches).try_for_each(|_| self.launch(busy_us))?;
        // SAFETY: the stream and the pointer are valid.
        unsafe { sys::cuStreamEndCapture(self.stream.cu_stream(), &mut graph) }.result()?;
        Ok(graph)
    }

    /// Instantiates a graph from `capture`, launches it that often, waiting each time, and destroys it.
    pub fn replay(&self, graph: sys::CUgraph, times: u32) -> Result {
        let mut executable = std::ptr::null_mut();
        // SAFETY: the graph is never destroyed, and the executable is not used after it is.
        unsafe {
            sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?;
            for _ in 0..times {
                sys::cuGraphLaunch(executable, self.stream.cu_stream()).result()?;
                self.stream.synchronize()?;
            }
            Ok(sys::cuGraphExecDestroy(executable).result()?)
        }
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

/// Stands for a program's own work on the host.
pub fn compute(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

/// It must be called before the driver starts.
pub fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: there is only one thread until then.
    unsafe { std::env::set_var(name, value) };
}
