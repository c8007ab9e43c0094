//! Tells what a module is, and hooks the CUDA in it. Each system has its own way to hear of one.

use crate::cold::Shared;
use crate::os::module::{self, Export, Module};
use crate::os::redirect::{self, Hooked};
use crate::{driver, os};
use cuwhy_format::api::{Layer, Symbol};
use cuwhy_format::definition::{Area, Definition, text};
use cuwhy_format::libraries::{self, Role};

/// The simulated driver exports this, so that no report passes it off as a GPU.
const SIMULATED_MARK: &[u8] = b"cuwhy_simulated_driver";

#[derive(Default)]
pub struct Loader {
    pub platform: os::loader::State,
    pub driver: Option<LoadedDriver>,
}

pub struct LoadedDriver {
    pub base: usize,
    /// Whether it has started, and the shim has asked it what it wants to know.
    pub is_greeted: bool,
}

/// `Ok(None)` if there was nothing to hook after all.
pub type Hooking = Result<Option<Hooked>, &'static str>;

pub fn path_of(module: &Module) -> String {
    text(module.path().as_os_str().as_encoded_bytes())
}

/// The module's exports that belong to the layer.
pub fn hookable<'a>(
    module: &'a Module,
    layer: Layer,
) -> impl Iterator<Item = (Symbol<'a>, Export<'a>)> {
    let parsed =
        module.exports().filter_map(|it| Some((Symbol::parse(str::from_utf8(it.name).ok()?)?, it)));
    parsed.filter(move |(symbol, _)| symbol.layer == layer)
}

/// `None` if there is no CUDA in it. `hook_static` is tried on a module that is no CUDA library.
pub fn examine(
    shared: &mut Shared,
    module: &Module,
    hook_static: impl FnOnce(&mut Shared) -> Option<Hooking>,
) -> Option<Option<Hooked>> {
    let path = || path_of(module);
    let (area, hooked) = match libraries::role(module.soname()) {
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
            (Area::OtherGpuApis, Ok(redirect::exports(module, Layer::Gl, &mut shared.hooks).ok()))
        }
        Some(Role::Mpi) => {
            (Area::Totals, Ok(redirect::exports(module, Layer::Mpi, &mut shared.hooks).ok()))
        }
        // Under WSL the driver is two libraries, and the first calls the second.
        Some(Role::Driver) if shared.loader.driver.is_some() => return None,
        Some(Role::Driver) => (Area::Driver, hook_driver(shared, module).map(Some)),
        Some(Role::Runtime) => {
            note_version(shared, os::loader::runtime_version(module));
            (Area::Runtime, redirect::exports(module, Layer::Runtime, &mut shared.hooks).map(Some))
        }
        _ => (Area::Runtime, hook_static(shared)?),
    };
    let hooked = hooked.unwrap_or_else(|why| {
        forget(shared, module.base());
        shared.note_gap(area, format!("the CUDA code in {} is not hooked: {why}", path()));
        None
    });
    if hooked.is_some() {
        shared.note(Definition::Library(path()));
    }
    Some(hooked)
}

pub fn forget(shared: &mut Shared, base: usize) {
    shared.hooks.release(base);
    if shared.loader.driver.take_if(|driver| driver.base == base).is_some() {
        driver::forget();
    }
}

fn hook_driver(shared: &mut Shared, module: &Module) -> Result<Hooked, &'static str> {
    for Export { name, address, .. } in module.exports() {
        if name == SIMULATED_MARK {
            shared.note(Definition::SimulatedDriver);
        }
        driver::offer(name, address);
    }
    shared.loader.driver = Some(LoadedDriver { base: module.base(), is_greeted: false });
    redirect::exports(module, Layer::Driver, &mut shared.hooks)
}

pub fn note_version(shared: &mut Shared, version: Option<u32>) {
    version.into_iter().for_each(|version| shared.note(Definition::RuntimeVersion(version)));
}

/// The addresses of CPython's symbols, in the program or else in its library.
pub fn python_symbols<const N: usize>(names: [&str; N]) -> [Option<usize>; N] {
    let mut found = [None; N];
    module::find(|module| {
        for symbol in module.may_be_python().then(|| module.functions_and_data())? {
            if let Some(index) = names.iter().position(|name| name.as_bytes() == symbol.name) {
                found[index].get_or_insert(symbol.address);
            }
        }
        None::<()>
    });
    found
}
