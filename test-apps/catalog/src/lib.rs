//! The bundled test apps. Each has a faulty form, which earns the finding that it is named after,
//! and a cured form, which does not.

/// What the fault needs besides the app.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Anywhere,
    /// A stdout that is a terminal, and is read slowly.
    SlowTerminal,
    /// Another process on the GPU: the app itself, with `--helper`.
    Neighbour,
    /// It cannot be brought about on real hardware, and always runs on the simulated driver.
    Simulated,
}

pub struct App {
    pub name: &'static str,
    pub fault: &'static str,
    pub stage: Stage,
    /// How many kernels run in the faulty form and in the cured one, in graphs or not.
    pub kernels: [u64; 2],
}

/// The variable through which the simulated driver is told which app's machine to be.
pub const SCENARIO: &str = "CUWHY_SIMULATE";

const fn app(name: &'static str, stage: Stage, kernels: [u64; 2], fault: &'static str) -> App {
    App { name, fault, stage, kernels }
}

use Stage::*;

#[rustfmt::skip]
pub const APPS: &[App] = &[
    app("console-stall", SlowTerminal, [500; 2], "prints a line a frame to a slow terminal"),
    app("hot-query", Anywhere, [400; 2], "asks for the device's properties in every frame"),
    app("failed-call", Anywhere, [0, 100], "launches 2,048 threads a block and ignores the status"),
    app("device-fault", Anywhere, [21; 2], "gives a kernel a null pointer"),
    app("no-gpu-work", Anywhere, [0, 100], "looks for the wrong device and falls back to the CPU"),
    app("launch-blocking", Anywhere, [10_000; 2], "sets CUDA_LAUNCH_BLOCKING for itself"),
    app("slow-setting", Anywhere, [100; 2], "turns off the driver's cache of compiled code"),
    app("debug-build", Anywhere, [100; 2], "loads a fatbin that is marked as nvcc -G marks one"),
    app("ptx-jit", Anywhere, [100; 2], "ships only PTX, and starts with an empty cache"),
    app("register-spill", Anywhere, [100; 2], "keeps each thread's table in local memory"),
    app("low-occupancy", Anywhere, [50; 2], "gives all the work to one block"),
    app("gpu-contention", Neighbour, [400; 2], "runs beside another busy process"),
    app("gpu-throttled", Simulated, [200; 2], "runs on a GPU that is too hot"),
    app("alloc-churn", Anywhere, [300; 2], "allocates and frees its scratch buffer in every frame"),
    app("setup-in-loop", Anywhere, [40_000; 2], "instantiates its graph in every frame"),
    app("pageable-copy", Anywhere, [100; 2], "uploads from ordinary memory"),
    app("small-copies", Anywhere, [50; 2], "uploads a table row by row"),
    app("launch-bound", Anywhere, [50_000; 2], "launches tiny kernels one by one"),
    app("sync-heavy", Anywhere, [10_000; 2], "waits after every small kernel"),
    app("host-bound", Anywhere, [40; 2], "prepares each frame while the GPU is idle"),
    app("gl-interop-stall", Simulated, [100; 2], "maps a buffer that OpenGL has to copy first"),
    app("wddm-batching", Simulated, [20; 2], "works on the host while Windows holds its launches back"),
    app("device-leak", Anywhere, [80; 2], "allocates in every frame and never frees"),
    app("stuck-call", Anywhere, [51; 2], "waits for a kernel that does not end"),
    app("straggler", Anywhere, [300; 2], "gives one of three ranks four times the work"),
];
