//! Examines each module once, when it has been loaded, and hooks the CUDA in it.

use super::elf::{self, Generation, Module};
use super::redirect::Hooked;
use super::{exports, patch, redirect};
use crate::cold::{self, Shared};
use crate::{driver, gl, settings};
use cuwhy_format::api::Layer;
use cuwhy_format::definition::{Area, Definition, text};
use cuwhy_format::libraries::{self, Role};
use cuwhy_scan::runtime::{self, VERSION_GETTER};
use std::ops::{ControlFlow, Range};

/// The simulated driver exports this, so that no report passes it off as a GPU.
const SIMULATED_MARK: &[u8] = b"cuwhy_simulated_driver";
const GO_BUILD_ID_NOTE: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// New modules are relocated, and none of their code has run.
    Loading,
    /// Any time after that.
    Later,
}

#[derive(Default)]
pub struct Loader {
    seen: Generation,
    examined: Vec<Examined>,
    pub driver: Option<LoadedDriver>,
}

pub struct LoadedDriver {
    pub base: usize,
    /// Whether it has started, and the shim has asked it what it wants to know.
    pub is_greeted: bool,
}

/// A module with CUDA in it.
struct Examined {
    base: usize,
    span: Range<usize>,
    name: Vec<u8>,
    build_id: Vec<u8>,
    hooked: Option<Hooked>,
}

impl Examined {
    fn is(&self, module: &Module) -> bool {
        self.base == module.base()
            && self.name == module.name()
            && self.build_id == module.build_id()
            && self.hooked.as_ref().is_none_or(|Hooked { witness: (place, before), .. }| {
                module.read(*place) != *before
            })
    }
}

pub fn examine_new_modules(moment: Moment) {
    let news =
        |shared: &mut Shared| Some(elf::generation()).filter(|now| *now != shared.loader.seen);
    while let Some(generation) = cold::with(news) {
        // Another thread may still be relocating what it has added to the list.
        exports::wait_for_linker();
        cold::with(|shared| {
            // The linker holds the list still while it calls us, and lets us in again.
            elf::find(|first| {
                Some(
                    (first.generation() == generation).then(|| examine(shared, generation, moment)),
                )
            })
        });
    }
}

fn examine(shared: &mut Shared, generation: Generation, moment: Moment) {
    let seen = std::mem::replace(&mut shared.loader.seen, generation);
    if generation.unloads != seen.unloads {
        forget_unloaded(shared);
    }
    let mut count = 0u64;
    elf::each(|_| {
        count += 1;
        ControlFlow::Continue(())
    });
    // New modules are at the end. Some may have gone again, so this can include old ones.
    let old = count.saturating_sub(generation.loads - seen.loads);
    let each_new = |visit: &mut dyn FnMut(&Module)| {
        let mut index = 0;
        elf::each(|module| {
            index += 1;
            if index > old {
                visit(&module);
            }
            ControlFlow::Continue(())
        });
    };
    let mut redirected = Vec::new();
    each_new(&mut |module| {
        if !shared.loader.examined.iter().any(|examined| examined.is(module)) {
            redirected.extend(examine_one(shared, module, moment));
        }
    });
    if !redirected.is_empty() {
        each_new(&mut |module| {
            let others: Vec<_> =
                redirected.iter().filter(|it| **it != module.span()).cloned().collect();
            redirect::bindings(module, &others, &mut shared.hooks);
        });
    }
    shared.note_new_functions();
}

fn forget_unloaded(shared: &mut Shared) {
    let is_gone =
        |examined: &mut Examined| elf::find(|module| examined.is(module).then_some(())).is_none();
    for gone in shared.loader.examined.extract_if(.., is_gone) {
        shared.hooks.release(gone.base);
        gl::forget(&gone.span);
        if shared.loader.driver.take_if(|driver| driver.base == gone.base).is_some() {
            driver::forget();
        }
    }
}

/// Returns the module's addresses if its exports now lead to hooks.
fn examine_one(shared: &mut Shared, module: &Module, moment: Moment) -> Option<Range<usize>> {
    let role = libraries::role(module.soname());
    let path = || text(module.path().as_os_str().as_encoded_bytes());
    if module.name().is_empty() && module.note(b"Go", GO_BUILD_ID_NOTE).is_some() {
        shared.note_gap(Area::Console, "Go writes to the console without the C library".into());
    }
    let (area, hooked) = match role {
        Some(Role::OtherGpuApi) => {
            let why = format!("{} is loaded, and work sent through it is not recorded", path());
            shared.note_gap(Area::OtherGpuApis, why);
            return None;
        }
        // Its runtime is private. The driver layer sees its work, and most have nothing to hook.
        Some(Role::NvidiaLibrary) => {
            shared.note(Definition::Library(path()));
            (Area::Runtime, Ok(redirect::exports(module, Layer::Library, &mut shared.hooks).ok()))
        }
        Some(Role::Gl) => {
            module.exports().for_each(|export| gl::offer(export.name, export.address));
            (Area::OtherGpuApis, Ok(redirect::exports(module, Layer::Gl, &mut shared.hooks).ok()))
        }
        // Under WSL the driver is two libraries, and the first calls the second.
        Some(Role::Driver) if shared.loader.driver.is_some() => return None,
        Some(Role::Driver) => (Area::Driver, hook_driver(shared, module).map(Some)),
        Some(Role::Runtime) => {
            let entry = module.exports().find(|export| export.name == VERSION_GETTER.as_bytes());
            note_version(
                shared,
                entry.and_then(|it| runtime::version(it.address, |at| module.read(at))),
            );
            (Area::Runtime, redirect::exports(module, Layer::Runtime, &mut shared.hooks).map(Some))
        }
        _ if patch::may_hold_runtime(module) => {
            (Area::Runtime, hook_static(shared, module, moment))
        }
        _ => return None,
    };
    let hooked = hooked.unwrap_or_else(|why| {
        shared.hooks.release(module.base());
        shared.loader.driver.take_if(|driver| driver.base == module.base());
        shared.note_gap(area, format!("the CUDA code in {} is not hooked: {why}", path()));
        None
    });
    let is_hooked = hooked.is_some();
    if is_hooked {
        shared.note(Definition::Library(path()));
    }
    let (name, build_id) = (module.name().into(), module.build_id().into());
    shared.loader.examined.push(Examined {
        base: module.base(),
        span: module.span(),
        name,
        build_id,
        hooked,
    });
    (is_hooked
        && matches!(role, Some(Role::Driver | Role::Runtime | Role::NvidiaLibrary | Role::Gl)))
    .then(|| module.span())
}

fn hook_driver(shared: &mut Shared, module: &Module) -> Result<Hooked, &'static str> {
    for elf::Export { name, address, .. } in module.exports() {
        if name == SIMULATED_MARK {
            shared.note(Definition::SimulatedDriver);
        }
        driver::offer(name, address);
    }
    shared.loader.driver = Some(LoadedDriver { base: module.base(), is_greeted: false });
    redirect::exports(module, Layer::Driver, &mut shared.hooks)
}

fn hook_static(
    shared: &mut Shared,
    module: &Module,
    moment: Moment,
) -> Result<Option<Hooked>, &'static str> {
    if settings::get().is_some_and(|settings| !settings.patch) {
        return Err("CUWHY_PATCH is 0");
    }
    if moment == Moment::Later {
        return Err("it was running before it could be patched");
    }
    let Some(patched) = patch::runtime(module, &mut shared.hooks)? else { return Ok(None) };
    note_version(shared, patched.version);
    if patched.skipped > 0 {
        let path = text(module.path().as_os_str().as_encoded_bytes());
        let why =
            format!("{} of the runtime's functions in {path} cannot be hooked", patched.skipped);
        shared.note_gap(Area::Runtime, why);
    }
    Ok(Some(patched.hooked))
}

fn note_version(shared: &mut Shared, version: Option<u32>) {
    version.into_iter().for_each(|version| shared.note(Definition::RuntimeVersion(version)));
}

/// The addresses of CPython's symbols, in the program or else in its library.
pub fn python_symbols<const N: usize>(names: [&str; N]) -> [Option<usize>; N] {
    let mut found = [None; N];
    elf::each(|module| {
        if module.name().is_empty() || module.soname().starts_with(b"libpython3") {
            for symbol in module.functions_and_data() {
                if let Some(index) = names.iter().position(|name| name.as_bytes() == symbol.name) {
                    found[index].get_or_insert(symbol.address);
                }
            }
        }
        ControlFlow::Continue(())
    });
    found
}
