//! Modules and libraries of PTX, of which only the kernels' names are read.

use crate::kernels::{self, Twin};
use crate::state::{self, Handle, State};
use crate::status::*;
use std::ffi::{CStr, CString, c_char};

pub struct Kernel {
    name: CString,
    /// A `CUkernel`, as against a `CUfunction`.
    is_in_library: bool,
    pub twin: Option<Twin>,
}

fn load(state: &mut State, image: &CStr, is_in_library: bool) -> Result<Handle> {
    let ptx = image.to_str().ok().filter(|text| text.contains(".entry")).ok_or(INVALID_IMAGE)?;
    let names =
        ptx.split(".entry").skip(1).filter_map(|rest| rest.split('(').next()).map(str::trim);
    let mut add = |name: &str| {
        let kernel =
            Kernel { name: CString::new(name).ok()?, is_in_library, twin: kernels::twin(name) };
        Some((name.to_string(), state.kernels.add(kernel)))
    };
    let kernels = names.filter_map(&mut add).collect();
    Ok(state.modules.add(kernels))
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
        put(module, load(&mut *state::in_context()?, text(image)?, false)?)
    }

    fn cuLibraryLoadData(library: *mut Handle, image: *const c_char) {
        crate::device::started()?;
        put(library, load(&mut state::lock(), text(image)?, true)?)
    }

    fn cuModuleUnload(module: Handle) { unload(module) }
    fn cuLibraryUnload(library: Handle) { unload(library) }
    fn cuFuncGetName(name: *mut *const c_char, function: Handle) { put(name, name_of(function, false)?) }
    fn cuKernelGetName(name: *mut *const c_char, kernel: Handle) { put(name, name_of(kernel, true)?) }

    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) {
        put(function, find(module, text(name)?)?)
    }

    fn cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char) {
        put(kernel, find(library, text(name)?)?)
    }
}
