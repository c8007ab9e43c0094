//! The shim's own calls into OpenGL.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const ARRAY_BUFFER: u32 = 0x8892;
const ARRAY_BUFFER_BINDING: u32 = 0x8894;
const BUFFER_SIZE: u32 = 0x8764;
const BUFFER_USAGE: u32 = 0x8765;
const STREAM_DRAW: u32 = 0x88e0;
const USAGES: [[&str; 3]; 3] = [
    ["GL_STREAM_DRAW", "GL_STREAM_READ", "GL_STREAM_COPY"],
    ["GL_STATIC_DRAW", "GL_STATIC_READ", "GL_STATIC_COPY"],
    ["GL_DYNAMIC_DRAW", "GL_DYNAMIC_READ", "GL_DYNAMIC_COPY"],
];

/// The real `eglGetProcAddress` or one of its kin, which finds functions for the current context.
static LOOK_UP: AtomicUsize = AtomicUsize::new(0);
/// On Windows that does not find the oldest functions.
static GET_INTEGER: AtomicUsize = AtomicUsize::new(0);

/// Called with each export of an OpenGL library.
pub fn offer(name: &[u8], address: usize) {
    if [&b"eglGetProcAddress"[..], b"glXGetProcAddress", b"wglGetProcAddress"].contains(&name) {
        LOOK_UP.store(address, Relaxed);
    } else if cfg!(windows) && name == b"glGetIntegerv" {
        GET_INTEGER.store(address, Relaxed);
    }
}

pub fn forget(unloaded: &std::ops::Range<usize>) {
    let _ =
        LOOK_UP.try_update(Relaxed, Relaxed, |address| unloaded.contains(&address).then_some(0));
}

/// The usage hint and size of a buffer that exists in the current context. These calls are in every
/// version of OpenGL and cannot fail for such a buffer, so `glGetError` stays as it was.
pub fn describe_buffer(name: u32) -> Option<(&'static str, u32)> {
    type LookUp = Option<unsafe extern "C" fn(*const c_char) -> usize>;
    type GetInteger = Option<unsafe extern "C" fn(u32, *mut u32)>;
    type Bind = Option<unsafe extern "C" fn(u32, u32)>;
    type GetParameter = Option<unsafe extern "C" fn(u32, u32, *mut u32)>;
    let [mut bound, mut usage, mut bytes] = [0; 3];
    // SAFETY: each address is null or the function of that name, and the pointers are valid.
    unsafe {
        let look_up = transmute::<usize, LookUp>(LOOK_UP.load(Relaxed))?;
        let find = |name: &CStr| look_up(name.as_ptr());
        let get_integer = transmute::<usize, GetInteger>(if cfg!(windows) {
            GET_INTEGER.load(Relaxed)
        } else {
            find(c"glGetIntegerv")
        })?;
        let bind = transmute::<usize, Bind>(find(c"glBindBuffer"))?;
        let get_parameter = transmute::<usize, GetParameter>(find(c"glGetBufferParameteriv"))?;
        get_integer(ARRAY_BUFFER_BINDING, &mut bound);
        bind(ARRAY_BUFFER, name);
        get_parameter(ARRAY_BUFFER, BUFFER_USAGE, &mut usage);
        get_parameter(ARRAY_BUFFER, BUFFER_SIZE, &mut bytes);
        bind(ARRAY_BUFFER, bound);
    }
    let usage = usage.checked_sub(STREAM_DRAW)? as usize;
    Some((USAGES.get(usage / 4)?.get(usage % 4)?, bytes))
}
