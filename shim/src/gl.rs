//! The shim's own calls into OpenGL.

use crate::os::module;
use crate::{cold, hooks};
use cuwhy_format::libraries::{Role, role};
use std::ffi::{CStr, c_char};
use std::mem::transmute;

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

/// They find the functions of the current context.
const LOOK_UPS: [&[u8]; 3] = [b"eglGetProcAddress", b"glXGetProcAddress", b"wglGetProcAddress"];

/// The real function with one of these names, in the OpenGL library that was loaded first. It is
/// never kept, because CUDA's driver opens and closes such libraries.
fn exported(names: &[&[u8]]) -> Option<usize> {
    let address = cold::with(|_| {
        module::find(|module| {
            (role(module.soname()) == Some(Role::Gl)).then_some(())?;
            Some(module.exports().find(|export| names.contains(&export.name))?.address)
        })
    })?;
    Some(hooks::behind(address).unwrap_or(address))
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
        let look_up = transmute::<usize, LookUp>(exported(&LOOK_UPS)?)?;
        let find = |name: &CStr| look_up(name.as_ptr());
        let get_integer = transmute::<usize, GetInteger>(if cfg!(windows) {
            // There the look-up does not find the oldest functions.
            exported(&[b"glGetIntegerv"])?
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
