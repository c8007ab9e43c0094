//! Hears of each module as it is loaded and unloaded, and mends its imports.

use super::module::{self, Module};
use super::redirect::{self, Hooked};
use crate::cold::{self, Shared};
use crate::loader;
use memchr::memmem;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use windows_sys::Win32::Foundation::{HMODULE, UNICODE_STRING};
use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

const LOADED: u32 = 1;
const MOST_MODULES: usize = 4096;
const LONGEST_PATH: usize = 32 << 10;
/// Every runtime imports these, and little else does, so most modules are never searched.
const TELLTALE_IMPORTS: [&[u8]; 2] = [b"GetSystemDirectoryW", b"VerifyVersionInfoW"];

const HYBRID_RUNTIME: &[u8] = b"nvcudart_hybrid64";

#[derive(Default)]
pub struct State {
    /// What to put in place of each address that a module imports.
    pub stand_ins: FxHashMap<usize, usize>,
    hooked: FxHashMap<usize, Hooked>,
}

/// `LDR_DLL_LOADED_NOTIFICATION_DATA`, which is also the form for an unloading.
#[repr(C)]
struct Notice {
    _flags: u32,
    path: *const UNICODE_STRING,
    _name: usize,
    base: usize,
}

/// The loader calls it with the module's imports bound, and before any of its code has run.
unsafe extern "system" fn on_notice(reason: u32, notice: &Notice, _: usize) {
    cold::with(|shared| {
        if reason == LOADED {
            // SAFETY: the loader gives a valid string, and the module is mapped.
            let module = unsafe {
                let UNICODE_STRING { Length, Buffer, .. } = *notice.path;
                Module::new(
                    notice.base,
                    std::slice::from_raw_parts(Buffer, usize::from(Length) / 2),
                )
            };
            add(shared, module)
        } else {
            remove(shared, notice.base)
        }
    });
}

/// The loader's lock must be held, so that no module comes or goes.
pub fn loaded() -> Vec<Module> {
    let mut bases: Vec<HMODULE> = vec![std::ptr::null_mut(); MOST_MODULES];
    let mut path = vec![0; LONGEST_PATH];
    // SAFETY: each buffer has the size that is given, and each module is mapped.
    unsafe {
        K32EnumProcessModules(
            GetCurrentProcess(),
            bases.as_mut_ptr(),
            size_of_val(&*bases) as u32,
            &mut 0,
        );
        let describe = |base: HMODULE| {
            let length = GetModuleFileNameW(base, path.as_mut_ptr(), LONGEST_PATH as u32);
            Module::new(base.expose_provenance(), &path[..length as usize])
        };
        bases.into_iter().take_while(|base| !base.is_null()).map(describe).collect()
    }
}

pub fn listen() -> Option<()> {
    type Register = unsafe extern "system" fn(u32, *const (), usize, *mut *mut c_void) -> i32;
    let register = cuwhy_windows::system_function(c"ntdll.dll", c"LdrRegisterDllNotification")?;
    // SAFETY: it is that function, and the library is never unloaded.
    let status = unsafe {
        std::mem::transmute::<usize, Register>(register)(
            0,
            on_notice as _,
            0,
            &mut std::ptr::null_mut(),
        )
    };
    (status == 0).then_some(())
}

fn holds_static_runtime(module: &Module) -> bool {
    let imports = || module.imports();
    let mentions =
        |text: &[u8]| module.section(b".rdata").is_some_and(|it| memmem::find(it, text).is_some());
    let is_like_one = module.section(b".nvFatBi").is_some()
        || imports().filter(|it| TELLTALE_IMPORTS.contains(&it.name)).count()
            >= TELLTALE_IMPORTS.len()
            && mentions(b"cuGetExportTable");
    // From CUDA 13 a program can link a loader of the runtime that comes with the driver.
    let is_program = module::all().first().is_some_and(|first| first.base() == module.base());
    let is_hybrid = module.soname().to_ascii_lowercase().starts_with(HYBRID_RUNTIME)
        || is_program && mentions(HYBRID_RUNTIME);
    is_hybrid || is_like_one && !imports().any(|it| it.name.starts_with(b"__cudaRegister"))
}

pub fn add(shared: &mut Shared, module: Module) -> Option<()> {
    module::remember(module.clone());
    (!module.is_shim()).then_some(())?;
    let why = "on Windows only the driver calls of a static runtime are seen";
    let hooked =
        loader::examine(shared, &module, |_| holds_static_runtime(&module).then_some(Err(why)));
    let state = &mut shared.loader.platform;
    match hooked.flatten() {
        Some(hooked) => {
            state.stand_ins.extend(hooked.stand_ins.iter().copied());
            state.hooked.insert(module.base(), hooked);
            module::all().iter().for_each(|module| redirect::imports(module, &state.stand_ins));
        }
        None => redirect::imports(&module, &state.stand_ins),
    }
    shared.note_new_functions();
    Some(())
}

fn remove(shared: &mut Shared, base: usize) -> Option<()> {
    let (span, state) = (module::forget(base)?, &mut shared.loader.platform);
    state.hooked.remove(&base)?;
    state.stand_ins.retain(|real, _| !span.contains(real));
    loader::forget(shared, base);
    Some(())
}

/// It is the last part of the file's version, in `VS_FIXEDFILEINFO`.
pub fn runtime_version(module: &Module) -> Option<u32> {
    let resources = module.section(b".rsrc")?;
    let start = memmem::find(resources, &0xfeef_04bd_u32.to_le_bytes())?;
    Some(u16::from_le_bytes(*resources.get(start + 12..)?.first_chunk()?).into())
}
