//! `cuGetProcAddress`, in both of its versions.

use crate::status::*;
use crate::{device, graph, graphics, launch, memory, module, status, stream};
use std::ffi::{CStr, c_char};

const PER_THREAD_DEFAULT_STREAM: u64 = 2;
/// The functions of which both versions exist here, and when the second came.
const SECOND_VERSIONS: [(&str, u32); 2] = [("cuCtxGetDevice", 13000), ("cuGetProcAddress", 12000)];

fn find(name: &CStr, version: u32, flags: u64) -> Result<Option<*const ()>> {
    if version > device::VERSION {
        return Err(INVALID_VALUE.because("The version is newer than the driver"));
    }
    let name = name.to_string_lossy();
    let wants_first = SECOND_VERSIONS.iter().any(|(both, since)| *both == name && version < *since);
    let suffixes =
        [("_ptsz", flags & PER_THREAD_DEFAULT_STREAM != 0), ("_v2", !wants_first), ("", true)];
    let modules = [
        device::exports,
        graph::exports,
        graphics::exports,
        launch::exports,
        memory::exports,
        module::exports,
        status::exports,
        stream::exports,
        exports,
    ];
    let all: Vec<_> = modules.iter().flat_map(|exports| exports()).collect();
    Ok(suffixes.iter().filter(|(_, is_wanted)| *is_wanted).find_map(|(suffix, _)| {
        all.iter()
            .find(|(export, _)| export.strip_suffix(suffix) == Some(&name))
            .map(|(_, address)| *address)
    }))
}

exports! {
    fn cuGetProcAddress(name: *const c_char, address: *mut *const (), version: u32, flags: u64) {
        (!name.is_null()).then_some(()).ok_or(INVALID_VALUE)?;
        put(address, find(CStr::from_ptr(name), version, flags)?.ok_or(NOT_FOUND)?)
    }

    fn cuGetProcAddress_v2(name: *const c_char, address: *mut *const (), version: u32, flags: u64, result: *mut u32) {
        (!name.is_null()).then_some(()).ok_or(INVALID_VALUE)?;
        let found = find(CStr::from_ptr(name), version, flags)?;
        let _optional = put(result, found.is_none().into());
        put(address, found.unwrap_or(std::ptr::null()))
    }
}
