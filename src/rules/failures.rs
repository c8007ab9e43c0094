//! Tells real failures from echoes, and from the probes that healthy programs make.

use crate::sites;
use crate::trace::model::{Failure, Process};
use cuwhy_format::api::status::{self, *};
use cuwhy_format::api::{Kind, Layer, Thing};
use cuwhy_format::libraries::Role;
use std::collections::HashSet;

const PEER_ACCESS_ALREADY_ENABLED: u32 = 704;
const GRAPH_UPDATE_REFUSED: u32 = 910;

pub struct Judged<'a> {
    pub failure: &'a Failure,
    pub benign: bool,
    /// Whether it is the fault that poisoned the context. Its repeats are echoes.
    pub is_fault: bool,
}

/// The status, unless it is in a library's own numbering.
pub fn cuda_status(failure: &Failure) -> Option<u32> {
    matches!(failure.function.layer, Layer::Driver | Layer::Runtime).then_some(failure.status)
}

fn is_sticky(failure: &Failure) -> bool {
    cuda_status(failure).is_some_and(status::is_sticky)
}

/// The process's failures, earliest first, without their echoes.
pub fn judge(process: &Process) -> Vec<Judged<'_>> {
    let mut failures: Vec<_> = process.failures.iter().collect();
    failures.sort_by_key(|failure| {
        (failure.first.is_none(), failure.function.kind == Kind::LastError, failure.first)
    });
    let mut seen = HashSet::new();
    let is_new = |failure: &&Failure| {
        let is_first = seen.insert((cuda_status(failure).is_some(), failure.status));
        is_first || !(is_sticky(failure) || failure.function.kind == Kind::LastError)
    };
    let judged = |failure| Judged {
        failure,
        benign: is_benign(failure, process),
        is_fault: is_sticky(failure),
    };
    failures.into_iter().filter(is_new).map(judged).collect()
}

fn is_benign(failure: &Failure, process: &Process) -> bool {
    !is_sticky(failure)
        && (cuda_status(failure).is_some() && is_an_answer(failure)
            || failure.recovered >= failure.count
            || is_handled_by_library(failure, process)
            || is_optional_lookup(failure, process))
}

/// Statuses that are how a question is answered, or that say there was nothing left to do.
fn is_an_answer(failure: &Failure) -> bool {
    match (failure.function.name.as_str(), failure.status) {
        (_, SHUTTING_DOWN | PEER_ACCESS_ALREADY_ENABLED | GRAPH_UPDATE_REFUSED) => true,
        (
            "cuCtxGetDevice" | "cuCtxGetCurrent" | "cuCtxGetApiVersion",
            INVALID_CONTEXT | NOT_INITIALIZED,
        ) => true,
        ("cuPointerGetAttribute" | "cudaPointerGetAttributes", INVALID_VALUE) => true,
        _ => failure.function.kind == Kind::ProcAddress,
    }
}

/// A name was looked for and not found, and the program went on without using a bad handle.
fn is_optional_lookup(failure: &Failure, process: &Process) -> bool {
    failure.status == NOT_FOUND
        && process.timeline.last_launch > failure.first
        && process
            .failures
            .iter()
            .all(|other| ![INVALID_HANDLE, INVALID_VALUE].contains(&other.status))
}

/// Libraries and frameworks check their statuses. If one went on, it coped.
fn is_handled_by_library(failure: &Failure, process: &Process) -> bool {
    let caller = failure.site.as_ref().and_then(|stack| sites::role(stack.frames.first()?));
    let is_library = matches!(
        caller,
        Some(Role::Driver | Role::Runtime | Role::NvidiaLibrary | Role::Framework)
    );
    let went_on = process.timeline.last_launch > failure.first;
    is_library
        && match failure.function.kind {
            // Extensions that live among the frameworks do not always check these.
            Kind::Launch(_) | Kind::Copy(_) | Kind::Fill => false,
            Kind::Free(_) | Kind::Destroy(Thing::Module) | Kind::EndContext => true,
            _ => went_on || !is_fatal(failure.status),
        }
}

/// Whether the status ends a program's use of the GPU, unless the program finds a way round.
fn is_fatal(status: u32) -> bool {
    status == OUT_OF_MEMORY
        || missing_gpu(status).is_some()
        || matches!(status, 101 | 200 | 209 | 218 | 222 | 999)
}

/// For a status that means CUDA cannot be used at all, what to do about it.
pub fn missing_gpu(status: u32) -> Option<&'static str> {
    Some(match status {
        34 => {
            "The program loaded the toolkit's stub libcuda.so. Take the stubs folder off LD_LIBRARY_PATH."
        }
        35 | 36 => {
            "The NVIDIA driver is missing, or older than this CUDA runtime. Check nvidia-smi; in a container, pass the GPU in (--gpus all)."
        }
        46 => "The GPU is in use in exclusive mode, or unavailable. Check nvidia-smi.",
        100 => "No GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES.",
        802 => "A daemon of the driver's is not running, usually nvidia-fabricmanager. Start it.",
        803 => {
            "The driver's library and its kernel module do not match. Restart after a driver update, and check LD_LIBRARY_PATH."
        }
        804 => {
            "This GPU cannot use the forward-compatibility libraries. Take their compat folder off the library path, or update the driver."
        }
        _ => return None,
    })
}
