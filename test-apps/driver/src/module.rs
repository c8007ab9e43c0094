//! Modules and libraries of PTX, of which only the kernels' names and local arrays are read.

use crate::kernels::{self, Twin};
use crate::state::{self, Handle, State};
use crate::status::*;
use crate::stream::take;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;

const FATBIN: &[u8] = b"\x50\xed\x55\xba";
/// Where the PTX starts in a fatbin of one plain entry.
const FATBIN_HEADERS: usize = 96;
const COMPILE_NS_PER_BYTE: u64 = 800;
/// A smaller module is loaded at once.
const LARGE_PTX: usize = 64 << 10;
const REGISTERS: u32 = 16;

pub struct Kernel {
    name: CString,
    /// A `CUkernel`, as against a `CUfunction`.
    is_in_library: bool,
    local_bytes: u32,
    pub twin: Option<Twin>,
}

/// Takes the time that compiling would, unless the folder that `CUDA_CACHE_PATH` names has a record of it.
fn compile(ptx: &str) {
    let cache = std::env::var_os("CUDA_CACHE_PATH")
        .filter(|_| !crate::scenario::is_on("CUDA_CACHE_DISABLE"));
    let record = cache.map(|folder| Path::new(&folder).join(format!("simulated-{}", ptx.len())));
    if !record.as_ref().is_some_and(|record| record.exists()) {
        take(ptx.len() as u64 * COMPILE_NS_PER_BYTE);
        let _uncached = record.map(|record| std::fs::write(record, ""));
    }
}

/// # Safety
/// The pointer must be null, PTX or a fatbin.
unsafe fn load(state: &mut State, image: *const c_char, is_in_library: bool) -> Result<Handle> {
    // SAFETY: as the caller promises.
    let image = unsafe {
        if text(image)?.to_bytes().starts_with(FATBIN) {
            text(image.add(FATBIN_HEADERS))?
        } else {
            text(image)?
        }
    };
    let ptx = image.to_str().ok().filter(|text| text.contains(".entry")).ok_or(INVALID_IMAGE)?;
    if ptx.len() >= LARGE_PTX {
        compile(ptx);
    }
    let add = |entry: &str| {
        let name = entry.split('(').next()?.trim();
        let local_bytes = entry
            .split_once(".local ")
            .and_then(|(_, rest)| rest.split(['[', ']']).nth(1)?.parse().ok());
        let (local_bytes, twin) = (local_bytes.unwrap_or(0), kernels::twin(name));
        let kernel = Kernel { name: CString::new(name).ok()?, is_in_library, local_bytes, twin };
        Some((name.to_string(), state.kernels.add(kernel)))
    };
    let kernels = ptx.split(".entry").skip(1).filter_map(add).collect();
    Ok(state.modules.add(kernels))
}

fn attribute(kernel: Handle, which: u32) -> Result<u32> {
    let local_bytes = state::lock().kernels.get(kernel)?.local_bytes;
    match which {
        0 => Ok(1024),
        1 | 2 => Ok(0),
        3 => Ok(local_bytes),
        4 => Ok(REGISTERS),
        6 => Ok(90),
        _ => Err(INVALID_VALUE),
    }
}

fn unload(module: Handle) -> Result {
    let mut state = state::lock();
    state
        .modules
        .remove(module)?
        .into_values()
        .try_for_each(|kernel| state.kernels.remove(kernel).map(drop))
}

fn find(module: Handle, name: &CStr) -> Result<Handle> {
    state::lock().modules.get(module)?.get(&*name.to_string_lossy()).copied().ok_or(NOT_FOUND)
}

fn name_of(handle: Handle, is_in_library: bool) -> Result<*const c_char> {
    let mut state = state::lock();
    let kernel =
        Some(state.kernels.get(handle)?).filter(|kernel| kernel.is_in_library == is_in_library);
    Ok(kernel.ok_or(INVALID_HANDLE.because("The handle is of the other type"))?.name.as_ptr())
}

/// # Safety
/// The pointer must be null or a C string.
unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a CStr> {
    // SAFETY: as the caller promises.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }).ok_or(INVALID_VALUE)
}

exports! {
    fn cuModuleLoadData(module: *mut Handle, image: *const c_char) {
        put(module, load(&mut *state::in_context()?, image, false)?)
    }

    fn cuLibraryLoadData(library: *mut Handle, image: *const c_char) {
        crate::device::started()?;
        put(library, load(&mut state::lock(), image, true)?)
    }

    fn cuModuleUnload(module: Handle) { unload(module) }
    fn cuLibraryUnload(library: Handle) { unload(library) }
    fn cuFuncGetName(name: *mut *const c_char, function: Handle) { put(name, name_of(function, false)?) }
    fn cuKernelGetName(name: *mut *const c_char, kernel: Handle) { put(name, name_of(kernel, true)?) }

    fn cuFuncGetAttribute(value: *mut u32, which: u32, function: Handle) { put(value, attribute(function, which)?) }
    fn cuKernelGetAttribute(value: *mut u32, which: u32, kernel: Handle, _: u32) { put(value, attribute(kernel, which)?) }

    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) {
        put(function, find(module, text(name)?)?)
    }

    fn cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char) {
        put(kernel, find(library, text(name)?)?)
    }
}
