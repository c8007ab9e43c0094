//! Names and facts that are written once, and that rows and events refer to by number.
//! Numbers start at 1; 0 stands for "(other)" or "unknown".

use crate::api::{FunctionId, Kind, Layer};
use serde::{Deserialize, Serialize};

/// Longer names and command lines are cut, so that a definition fits in a block.
pub const MOST_TEXT_BYTES: usize = 16 << 10;

/// Traces store the variant's position, so new ones go at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Definition {
    Process(Process),
    Function(FunctionId, Function),
    /// The newest CUDA version that the driver supports, as 1000 × major + 10 × minor.
    DriverVersion(u32),
    SimulatedDriver,
    Device(Device),
    /// A variable from the allow-list, and its value when CUDA started.
    Setting(String, String),
    /// A CUDA library in the process, or a file with a runtime linked into it.
    Library(String),
    Gap(Gap),
    Module(u32, Module),
    /// A stack, innermost first, and the line of Python that led to it.
    Site(u32, Vec<Frame>, Option<Line>),
    /// A kernel's mangled name.
    Kernel(u32, String),
    Queue(u16, Queue),
    Launch(u32, Launch),
    Failure(u32, Failure),
    Build(u32, Build),
    /// The launches in an executable graph, and how often each occurs there.
    Graph(u32, Vec<(u32, u32)>),
    /// An NVTX range's name, an FFT plan's size or an OpenGL buffer's usage hint.
    Label(u32, String),
    /// The version of a runtime in the process, numbered as the driver's is.
    RuntimeVersion(u32),
    /// The ticks at which the program started or stopped profiling.
    Profile(u64, bool),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub host: String,
    pub rank: Option<u32>,
    /// With its secrets masked.
    pub command: Vec<String>,
    pub os: String,
    pub cpu: Option<String>,
    pub shim_version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub layer: Layer,
    pub kind: Kind,
    pub cell: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub ordinal: u32,
    pub name: Option<String>,
    pub uuid: Option<[u8; 16]>,
    pub compute_capability: Option<(u32, u32)>,
    pub limits: Option<Limits>,
    /// Whether it runs under Windows' display driver model, which batches launches.
    pub is_wddm: bool,
}

/// How many multiprocessors a device has, and what each can hold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub multiprocessors: u32,
    pub threads: u32,
    pub blocks: u32,
    pub registers: u32,
    pub shared_bytes: u32,
    /// What the driver takes of that for each block.
    pub reserved_shared_bytes: u32,
}

/// What a module's image holds. Architectures are 10 × major + minor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    pub is_debug: bool,
    pub machine: Vec<u32>,
    pub ptx: Option<u32>,
    pub toolkit: Option<(u32, u32)>,
}

/// What the compiler made of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Build {
    pub registers: Option<u32>,
    pub shared_bytes: Option<u32>,
    pub local_bytes: Option<u32>,
    /// Of the machine code that runs.
    pub architecture: Option<u32>,
    pub code: Option<Code>,
    /// The time that loading its module took, unless an earlier build has been given that.
    pub load_ticks: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Line {
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
}

/// A part of a program's behaviour that cuwhy sees, or does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Area {
    Processes,
    Driver,
    Runtime,
    Console,
    Totals,
    Timeline,
    GpuTime,
    OtherGpuApis,
    Machine,
    Sites,
}

/// Something that the shim knows it cannot see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub area: Area,
    pub why: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    pub path: String,
    pub build_id: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub module: u32,
    /// An address inside the call instruction, as the module's file numbers it.
    pub offset: u64,
}

/// Where work goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Queue {
    pub device: Option<u32>,
    pub context: u64,
    pub stream: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Kernel(u32),
    /// Executable graphs are numbered in the order of their first launches.
    Graph(u32),
}

/// A dimension that is not known is 0.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub target: Target,
    /// None for a graph, and for a kernel's "(other)" shapes.
    pub shape: Option<Shape>,
    pub queue: u16,
    pub build: u32,
}

/// The first time that a call failed with one status at one place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub status: u32,
    pub ticks: u64,
    pub site: u32,
    pub kernel: u32,
    pub shape: Option<Shape>,
    pub bytes: Option<u64>,
    /// The driver's own words.
    pub explanation: Option<String>,
}

impl Definition {
    /// The record as it is stored: a two-byte length, then that many bytes of postcard.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let mut record = vec![0, 0];
        postcard::to_extend(self, &mut record).ok()?;
        let length = u16::try_from(record.len() - 2).ok()?;
        record[..2].copy_from_slice(&length.to_le_bytes());
        Some(record)
    }

    /// Each record in a block's body; `None` for one that is damaged.
    pub fn decode_all(mut bytes: &[u8]) -> impl Iterator<Item = Option<Self>> {
        std::iter::from_fn(move || {
            let (length, rest) = bytes.split_first_chunk()?;
            let split = rest.split_at_checked(u16::from_le_bytes(*length).into());
            let (record, rest) = split.unwrap_or_default();
            bytes = rest;
            Some(postcard::from_bytes(record).ok())
        })
    }
}

/// Bytes from the traced program, as text of a length that fits.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    text.truncate(text.floor_char_boundary(MOST_TEXT_BYTES));
    text
}
