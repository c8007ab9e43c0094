//! Finds the user's own line in a stack: the first frame outside the C library, CUDA, generated
//! stubs and frameworks.

mod pdb;
mod symbols;

use crate::names::{demangle, file_name};
use crate::trace::model::{Frame, Stack};
use crate::trace::run_record::Location;
use cuwhy_format::api::{self, Symbol};
use cuwhy_format::definition::Line;
use cuwhy_format::libraries::{self, Role};
use serde::Serialize;
pub use symbols::Symbols;

/// Functions that stand between the user's code and CUDA or the console.
const PLUMBING_FUNCTIONS: &[&str] = &[
    "__cuda",
    "__device_stub_",
    "__wrapper__device_stub_",
    "libcudart_static_",
    "alloc::",
    "core::",
    "cub::",
    "cuda::",
    "cudarc::",
    "fmt::",
    "std::",
    "thrust::",
    "_IO_",
    "__mingw_",
    "__pformat",
    "__acrt_",
    "__stdio_common_",
];
const PLUMBING_FILES: &[&str] = &[
    "/rustc/",
    "/registry/src/",
    "/usr/include/",
    "/include/crt/",
    "/include/cuda",
    "/cub/",
    "/thrust/",
    ".stub.c",
    "/minkernel/crts/",
    "/mingw-w64-crt/",
    "/VC/Tools/",
    "/Windows Kits/",
    "-w64-mingw32/",
    "/mingw-w64/include/",
];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Site {
    pub module: String,
    pub offset: u64,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Whether the module is the user's own, and not a library's.
    #[serde(skip)]
    pub is_users: bool,
}

/// Whether the frame is in a library whose name starts like that, after any `lib`.
pub fn is_in(frame: &Frame, library: &str) -> bool {
    let name = file_name(&frame.module.path);
    name.strip_prefix("lib").or(name.strip_suffix(".dll")).is_some_and(|it| it.starts_with(library))
}

/// What the frame's module is, if it is not the user's.
pub fn role(frame: &Frame) -> Option<Role> {
    let path = &frame.module.path.replace('\\', "/");
    let is_installed = path.contains("/site-packages/") || path.contains("/dist-packages/");
    let name = file_name(path);
    libraries::role(name.as_bytes())
        .or(is_installed.then_some(Role::Framework))
        .or((name.starts_with("python") || name.starts_with("_ctypes.")).then_some(Role::System))
}

/// Whether a library or a framework made the call, so that its kernel is not the user's to change.
pub fn is_from_library(stack: &Stack) -> bool {
    stack
        .frames
        .iter()
        .any(|frame| matches!(role(frame), Some(Role::NvidiaLibrary | Role::Framework)))
}

fn is_plumbing(location: &Location) -> bool {
    let name = location.symbol.as_deref().map(demangle::function).unwrap_or_default();
    let name = name.trim_start_matches('<');
    let is_api = Symbol::parse(name.split('<').next().unwrap_or(name))
        .is_some_and(|symbol| api::find(symbol.name).is_some());
    is_api
        || PLUMBING_FUNCTIONS.iter().any(|start| name.starts_with(start))
        || location
            .file
            .as_ref()
            .map(|file| file.replace('\\', "/"))
            .is_some_and(|file| PLUMBING_FILES.iter().any(|part| file.contains(part)))
}

/// nvcc gives each kernel a host function of its name, which only calls the kernel's stub.
fn is_kernels_host_side(location: &Location, stub: &str) -> bool {
    let name = location.symbol.as_deref().map(demangle::function).unwrap_or_default();
    let kernel = name.split('<').next().and_then(|name| name.rsplit("::").next()).unwrap_or(&name);
    stub.split_once("__device_stub_")
        .is_some_and(|(_, rest)| rest.contains(&format!("{}{kernel}", kernel.len())))
}

impl Symbols {
    pub fn site(&mut self, stack: &Stack) -> Option<Site> {
        let mut site = self.whole_site(stack)?;
        for path in site.file.iter_mut().chain([&mut site.module]).filter(|_| self.is_redacted) {
            *path = file_name(path).into();
        }
        Some(site)
    }

    /// A line of Python comes first. With no frame of the user's, the first one in a framework will do.
    fn whole_site(&mut self, stack: &Stack) -> Option<Site> {
        let site = |frame: &Frame, location: Location| Site {
            module: frame.module.path.clone(),
            offset: frame.offset,
            function: location.symbol.as_deref().map(demangle::function),
            file: location.file,
            line: location.line,
            is_users: role(frame).is_none(),
        };
        let frames = &stack.frames;
        let fallback = frames.iter().find(|frame| role(frame) == Some(Role::Framework));
        let fallback = site(fallback.or(frames.first())?, Location::default());
        if let Some(Line { function, file, line }) = stack.line.clone() {
            return Some(Site { function: Some(function), file: Some(file), line, ..fallback });
        }
        let mut stub = String::new();
        for frame in frames.iter().filter(|frame| role(frame).is_none()) {
            for location in self.locations(frame) {
                if !is_plumbing(&location) && !is_kernels_host_side(&location, &stub) {
                    return Some(site(frame, location));
                }
                if let Some(symbol) =
                    location.symbol.filter(|symbol| !symbol.contains("__wrapper_"))
                {
                    stub = symbol;
                }
            }
        }
        Some(fallback)
    }
}
