//! Wraps what `cuGetProcAddress` and its OpenGL kin return. The real library chooses the function.

use super::frame::Frame;
use crate::hooks::{self, Owner};
use crate::{cold, driver};
use cuwhy_format::api::{self, FUNCTIONS, Layer, NEWEST_VERSION, Symbol};
use std::ffi::{CStr, c_char};

const PER_THREAD_DEFAULT_STREAM: u64 = 2;

#[cold]
pub fn wrap_result(frame: &Frame) -> Option<()> {
    let (name, result) = (frame.register(0) as *const c_char, frame.register(1) as *mut usize);
    let (version, flags) = (frame.register(2) as u32, frame.register(3));
    (!name.is_null() && !result.is_null()).then_some(())?;
    // SAFETY: every version of the function starts with these two, and the driver has used both.
    let (name, real) = unsafe { (CStr::from_ptr(name), result.read_unaligned()) };
    let mut symbol = Symbol::parse(name.to_str().ok()?).filter(|_| real != 0)?;

    // A request from a later toolkit has a known signature only if it got a known function.
    let is_known =
        version <= NEWEST_VERSION || driver::newest_known_address(name, flags) == Some(real);
    let variants = api::find(symbol.name).map_or(&[][..], |id| FUNCTIONS[usize::from(id)].variants);
    symbol.revision =
        variants.iter().filter(|variant| is_known && variant.since <= version).count();
    symbol.per_thread = flags & PER_THREAD_DEFAULT_STREAM != 0;

    let thunk = wrap(symbol, real, |shared| Some(shared.loader.driver.as_ref()?.base))?;
    // SAFETY: as above.
    unsafe { result.write_unaligned(thunk) };
    Some(())
}

/// OpenGL's functions belong to its dispatcher, which is never hooked or released.
#[cold]
pub fn wrap_gl(frame: &Frame, real: u64) -> u64 {
    let name = frame.register(0) as *const c_char;
    // SAFETY: the library has read the name.
    let name = (real != 0 && !name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    let symbol = name.and_then(|name| Symbol::parse(name.to_str().ok()?));
    let symbol = symbol.filter(|symbol| symbol.layer == Layer::Gl);
    symbol
        .and_then(|symbol| wrap(symbol, real as usize, |_| Some(Owner::MAX)))
        .map_or(real, |thunk| thunk as u64)
}

fn wrap(symbol: Symbol, real: usize, owner: fn(&cold::Shared) -> Option<Owner>) -> Option<usize> {
    cold::with(|shared| {
        let owner = owner(shared)?;
        // A library that looks its own functions up by name has been given stand-ins already.
        let is_new = shared.hooks.existing(symbol, real).is_some() || hooks::behind(real).is_none();
        let thunk =
            is_new.then(|| shared.hooks.wrap(symbol, real, owner, &mut Default::default()))?;
        shared.note_new_functions();
        thunk
    })
}
