//! The shim's start and end in a process.

use super::module::{Module, SHIM_MARK, own_span};
use super::thread::SavedErrno;
use super::{children, loader, process, stdio};
use crate::{cold, live, settings};
use cuwhy_format::api::{Layer, Symbol};
use cuwhy_format::definition::Area;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use windows_sys::Win32::System::LibraryLoader::*;

const PROCESS_DETACH: u32 = 0;
const PROCESS_ATTACH: u32 = 1;

#[unsafe(export_name = "cuwhy_is_recording")]
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
static REAL_EXIT: AtomicUsize = AtomicUsize::new(0);

#[unsafe(no_mangle)]
extern "system" fn DllMain(_: usize, reason: u32, _: usize) -> i32 {
    let _error = SavedErrno::now();
    match reason {
        PROCESS_ATTACH => drop(std::panic::catch_unwind(start)),
        // A process that ends with its last thread does not pass through `exit` below.
        PROCESS_DETACH if !process::IS_ENDING.swap(true, Relaxed) => crate::trace::note_exit(),
        _ => {}
    }
    1
}

fn imports_driver(module: &Module) -> bool {
    let mut symbols =
        module.imports().filter_map(|it| Symbol::parse(str::from_utf8(it.name).ok()?));
    symbols.any(|symbol| symbol.layer == Layer::Driver)
}

fn is_recording(module: &Module) -> bool {
    let mark = module.exports().find(|export| export.name == SHIM_MARK);
    // SAFETY: it is another copy's `IS_RECORDING`, or ours.
    mark.is_some_and(|mark| unsafe { &*(mark.address as *const AtomicBool) }.load(Relaxed))
}

/// Every write, every new process and the program's exit go through an import of one of these:
/// `kernel32.dll` and `kernelbase.dll` import them too.
fn system_hooks() -> impl Iterator<Item = (usize, usize)> {
    let hooks: [(&CStr, &CStr, &AtomicUsize, *const ()); 5] = [
        (c"ntdll.dll", c"NtWriteFile", &stdio::REAL_WRITE, stdio::write as _),
        (
            c"kernelbase.dll",
            c"WriteConsoleA",
            &stdio::REAL_CONSOLE[0],
            stdio::write_console::<0> as _,
        ),
        (
            c"kernelbase.dll",
            c"WriteConsoleW",
            &stdio::REAL_CONSOLE[1],
            stdio::write_console::<1> as _,
        ),
        (c"ntdll.dll", c"NtCreateUserProcess", &children::REAL, children::create as _),
        (c"ntdll.dll", c"RtlExitUserProcess", &REAL_EXIT, exit as _),
    ];
    hooks.into_iter().filter_map(|(library, name, real, hook)| {
        real.store(cuwhy_windows::system_function(library, name)?, Relaxed);
        Some((real.load(Relaxed), hook.expose_provenance()))
    })
}

fn start() -> Option<()> {
    std::panic::set_hook(Box::new(|_| ()));
    let _unasked = cuwhy_windows::inject::Receipt::of(std::process::id()).map(|it| it.sign());
    settings::read()?;
    let modules = loader::loaded();
    (!modules.iter().any(is_recording)).then(|| IS_RECORDING.store(true, Relaxed))?;
    let own = modules.iter().find(|module| module.span() == own_span())?;
    let pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: the address is in this library, and the pointer is valid.
    unsafe { GetModuleHandleExW(pin, own.base() as _, &mut std::ptr::null_mut()) };
    // Under the driver's name it would pass itself off as a driver in every child.
    if !own.soname().eq_ignore_ascii_case(b"nvcuda.dll") {
        children::LIBRARY.get_or_init(|| Box::new(cuwhy_windows::wide(own.path())));
    }
    live::create()?;
    loader::listen()?;
    let hooks: Vec<_> = system_hooks().collect();
    cold::with(|shared| {
        shared.loader.platform.stand_ins.extend(hooks);
        modules.iter().for_each(|module| _ = loader::add(shared, module.clone()));
        if shared.loader.driver.is_some() && !modules.iter().any(imports_driver) {
            let why = "a DLL loaded the driver before cuwhy's library was there, and can bypass it";
            shared.note_gap(Area::Driver, why.into());
            shared.start_trace();
        }
        Some(())
    })
}

/// `RtlExitUserProcess`, which kills the other threads and then tells the libraries.
unsafe extern "system" fn exit(status: u32) {
    process::AT_EXIT.get().inspect(|handler| handler());
    crate::trace::note_exit();
    process::IS_ENDING.store(true, Relaxed);
    // SAFETY: it is that function.
    unsafe {
        std::mem::transmute::<usize, unsafe extern "system" fn(u32)>(REAL_EXIT.load(Relaxed))(
            status,
        )
    }
}
