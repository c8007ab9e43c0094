//! The CUDA API: which functions exist, what each does, and where its arguments are.

mod statuses;
mod symbols;
mod table;

use serde::{Deserialize, Serialize};
pub use table::{CELLS_USED, FREQUENT_CELLS, FUNCTIONS, NEWEST_VERSION};

/// A function's number within one trace.
pub type FunctionId = u16;

/// Sampled attribute queries have one counter cell for each attribute.
pub const ATTRIBUTE_CELLS: usize = 256;
/// The most stack words that any call is forwarded with.
pub const MOST_STACK_WORDS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Driver,
    Runtime,
    Library,
    Gl,
    Mpi,
}

impl Layer {
    /// Whether it is recorded only in a process that has called CUDA.
    #[inline]
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Gl | Self::Mpi)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Unknown,
    ToDevice,
    ToHost,
    OnDevice,
}

/// How a launch function takes its kernel and shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LaunchForm {
    /// Kernel, grid, block, shared memory and stream as arguments.
    Plain,
    /// A `CUlaunchConfig`, then the kernel.
    Config,
    /// An array of `CUDA_LAUNCH_PARAMS`, one for each device.
    MultiDevice,
    /// The kernel alone: one block, whose shape was set earlier.
    Single,
    /// The kernel and a two-dimensional grid.
    Grid,
    Graph,
}

/// How a cuFFT function takes the size of its transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlanForm {
    Line,
    Plane,
    Volume,
    Many,
    Many64,
    Extended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Memory {
    Device,
    /// Pinned.
    Host,
    /// On the device, and in use for as long as it is mapped.
    Unmapped,
}

/// What a program should make once and keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Thing {
    FftPlan,
    Handle,
    Generator,
    Communicator,
    Stream,
    /// A graph that is ready to launch.
    Executable,
    Module,
    Texture,
}

/// What a function does. Traces store the variant's position, so new ones go at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Other,
    /// Starts the driver or creates a context.
    Init,
    ProcAddress,
    Launch(LaunchForm),
    Copy(Direction),
    Fill,
    WaitDevice,
    WaitStream,
    WaitEvent,
    RecordEvent,
    Allocate(Memory),
    Free(Memory),
    Create(Thing),
    Destroy(Thing),
    /// Makes a module or a library from its second argument: an image, or a file's path.
    LoadImage,
    LoadFile,
    LibraryModule,
    /// May end a context, and with it its kernels' handles and its events.
    EndContext,
    FindFunction,
    FindKernel,
    KernelFunction,
    BeginCapture,
    EndCapture,
    SetContext,
    LastError,
    /// Asks whether work has finished.
    Poll,
    /// A device attribute: a query with an unchanging answer, chosen by its second argument.
    Attribute,
    /// Any other query with an unchanging answer.
    Property,
    /// Reads or sets state without touching the GPU.
    State,
    Plan(PlanForm),
    /// A library's call that does its work through calls which are recorded as if it were not there.
    Execute,
    /// The same, for one of NCCL's.
    Collective,
    RegisterBuffer,
    /// Any other call that shares or moves a buffer or an image of OpenGL's.
    Interop,
    Swap,
    /// Starts or stops the part of the run that the program wants profiled.
    Profile(bool),
    Map,
    Unmap,
    /// Asks for CUPTI's activity records, which go to whoever asked last.
    ClaimCupti,
    /// Can return only once another rank has got as far.
    WaitRanks,
}

impl Kind {
    /// What a call of this kind makes or destroys, and whether it makes it.
    #[inline]
    pub fn thing(self) -> Option<(Thing, bool)> {
        match self {
            Self::Create(thing) => Some((thing, true)),
            Self::Destroy(thing) => Some((thing, false)),
            Self::LoadImage | Self::LoadFile => Some((Thing::Module, true)),
            Self::Plan(_) => Some((Thing::FftPlan, true)),
            _ => None,
        }
    }

    #[inline]
    pub fn is_transparent(self) -> bool {
        matches!(self, Self::Execute | Self::Collective)
    }

    #[inline]
    pub fn is_wait(self) -> bool {
        matches!(self, Self::WaitDevice | Self::WaitStream | Self::WaitEvent)
    }
}

/// Where a call keeps its size in bytes. The numbers are argument positions and element sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Undecoded,
    Count(u8, u8),
    /// A width, with the height in the next argument.
    Area(u8, u8),
    /// An array of sizes, with its length in the next argument.
    List(u8),
    Copy2d,
    Copy3d,
}

/// One signature of a driver function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    /// The CUDA version that introduced it.
    pub since: u32,
    pub stream: Option<u8>,
    pub size: Size,
}

#[derive(Debug)]
pub struct Function {
    /// The name without version or stream decorations.
    pub name: &'static str,
    pub layer: Layer,
    pub kind: Kind,
    /// The first counter cell of a function that is timed on a sample only.
    pub cell: Option<u16>,
    /// The most words that any signature passes on the stack, on this platform.
    pub stack_words: u8,
    /// Oldest first. The runtime has none: its work is decoded where it reaches the driver.
    pub variants: &'static [Variant],
}

const fn f(
    name: &'static str,
    layer: Layer,
    kind: Kind,
    cell: Option<u16>,
    [system_v, arm, windows]: [u8; 3],
    variants: &'static [Variant],
) -> Function {
    let stack_words = match () {
        () if cfg!(windows) => windows,
        () if cfg!(target_arch = "aarch64") => arm,
        () => system_v,
    };
    Function { name, layer, kind, cell, stack_words, variants }
}

const fn v(since: u32, stream: Option<u8>, size: Size) -> Variant {
    Variant { since, stream, size }
}

/// Looks up an undecorated name.
pub fn find(name: &str) -> Option<FunctionId> {
    let index = FUNCTIONS.binary_search_by(|function| function.name.cmp(name)).ok()?;
    Some(index as FunctionId)
}

/// The runtime numbers them as the driver does.
pub fn attribute_name(attribute: u32) -> Option<&'static str> {
    statuses::ATTRIBUTES.iter().find(|(code, _)| *code == attribute).map(|(_, name)| *name)
}

/// An entry point's name, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub layer: Layer,
    /// 2 for a `_v2` suffix, and 1 for none.
    pub revision: usize,
    /// Whether a null stream means the thread's own default stream.
    pub per_thread: bool,
}

impl<'a> Symbol<'a> {
    /// Reads the name of a CUDA function that returns a status, or of another that the table lists.
    pub fn parse(symbol: &'a str) -> Option<Self> {
        // CUDA 13 compiles `<<<>>>` to this twin of `cudaLaunchKernel`.
        let symbol = if symbol.starts_with("__cudaLaunchKernel") { &symbol[2..] } else { symbol };
        // Fortran bindings call MPI by its profiling names.
        let symbol = if symbol.starts_with("PMPI_") { &symbol[1..] } else { symbol };
        let bare = symbol.strip_suffix("_ptsz").or_else(|| symbol.strip_suffix("_ptds"));
        let versioned = bare.unwrap_or(symbol);
        let (name, revision) = versioned
            .rsplit_once("_v")
            .and_then(|(name, digits)| Some((name, digits.parse().ok()?)))
            .unwrap_or((versioned, 1));
        let has_prefix = |prefix| {
            name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase))
        };
        let layer = match () {
            () if has_prefix("cu") => Layer::Driver,
            () if has_prefix("cuda") => Layer::Runtime,
            () => FUNCTIONS[usize::from(find(name)?)].layer,
        };
        let returns_status =
            !matches!(name, "cudaGetErrorName" | "cudaGetErrorString" | "cudaCreateChannelDesc");
        returns_status.then_some(Self { name, layer, revision, per_thread: bare.is_some() })
    }
}

/// The statuses that cuwhy tells apart. The driver and the runtime use the same numbers.
pub mod status {
    pub const SUCCESS: u32 = 0;
    pub const INVALID_VALUE: u32 = 1;
    pub const OUT_OF_MEMORY: u32 = 2;
    pub const NOT_INITIALIZED: u32 = 3;
    pub const SHUTTING_DOWN: u32 = 4;
    pub const NO_DEVICE: u32 = 100;
    pub const INVALID_CONTEXT: u32 = 201;
    pub const INVALID_HANDLE: u32 = 400;
    pub const NOT_FOUND: u32 = 500;
    pub const NOT_READY: u32 = 600;
    pub const CAPTURE_INVALIDATED: u32 = 901;
    pub const CAPTURE_UNJOINED: u32 = 904;

    /// Whether the status poisons the context, so that every later call repeats it.
    pub fn is_sticky(status: u32) -> bool {
        matches!(status, 214 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911)
    }

    pub fn name(layer: super::Layer, status: u32) -> Option<&'static str> {
        let names = match layer {
            super::Layer::Driver => super::statuses::DRIVER,
            super::Layer::Runtime => super::statuses::RUNTIME,
            super::Layer::Library | super::Layer::Gl | super::Layer::Mpi => return None,
        };
        names.iter().find(|(code, _)| *code == status).map(|(_, name)| *name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decorations_are_dropped() {
        let symbol = Symbol::parse("cuMemcpyHtoD_v2_ptds").unwrap();
        assert_eq!((symbol.name, symbol.revision, symbol.per_thread), ("cuMemcpyHtoD", 2, true));
        let symbol = Symbol::parse("__cudaLaunchKernel").unwrap();
        assert_eq!((symbol.name, symbol.layer), ("cudaLaunchKernel", Layer::Runtime));
    }

    #[test]
    fn lookalikes_are_not_cuda() {
        for name in ["cudnnGetVersion", "curl_easy_init", "cudbgMain", "cu", "cudaGetErrorString"] {
            assert_eq!(Symbol::parse(name), None, "{name}");
        }
    }

    #[test]
    fn every_function_is_found_by_its_name() {
        for (index, function) in FUNCTIONS.iter().enumerate() {
            assert_eq!(find(function.name), Some(index as FunctionId));
            assert_eq!(Symbol::parse(function.name).unwrap().layer, function.layer);
        }
    }
}
