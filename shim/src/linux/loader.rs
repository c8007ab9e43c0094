//! Has each module examined once, when it has been loaded.

use super::module::{self, Generation, Module};
use super::redirect::Hooked;
use super::{exports, patch, redirect};
use crate::cold::{self, Shared};
use crate::loader::{self, Hooking};
use crate::settings;
use cuwhy_format::definition::Area;
use cuwhy_scan::runtime::{self, VERSION_GETTER};
use std::ops::{ControlFlow, Range};

const GO_BUILD_ID_NOTE: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// New modules are relocated, and none of their code has run.
    Loading,
    /// Any time after that.
    Later,
}

#[derive(Default)]
pub struct State {
    seen: Generation,
    examined: Vec<Examined>,
}

/// A module with CUDA in it.
struct Examined {
    base: usize,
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
    let news = |shared: &mut Shared| {
        Some(module::generation()).filter(|now| *now != shared.loader.platform.seen)
    };
    while let Some(generation) = cold::with(news) {
        // Another thread may still be relocating what it has added to the list.
        exports::wait_for_linker();
        cold::with(|shared| {
            // The linker holds the list still while it calls us, and lets us in again.
            module::find(|first| {
                Some(
                    (first.generation() == generation).then(|| examine(shared, generation, moment)),
                )
            })
        });
    }
}

fn examine(shared: &mut Shared, generation: Generation, moment: Moment) {
    let seen = std::mem::replace(&mut shared.loader.platform.seen, generation);
    if generation.unloads != seen.unloads {
        forget_unloaded(shared);
    }
    let mut count = 0u64;
    module::each(|_| {
        count += 1;
        ControlFlow::Continue(())
    });
    // New modules are at the end. Some may have gone again, so this can include old ones.
    let old = count.saturating_sub(generation.loads - seen.loads);
    let each_new = |visit: &mut dyn FnMut(&Module)| {
        let mut index = 0;
        module::each(|module| {
            index += 1;
            if index > old {
                visit(&module);
            }
            ControlFlow::Continue(())
        });
    };
    let mut redirected = Vec::new();
    each_new(&mut |module| {
        if !shared.loader.platform.examined.iter().any(|examined| examined.is(module)) {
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
    let is_gone = |examined: &mut Examined| {
        module::find(|module| examined.is(module).then_some(())).is_none()
    };
    let gone: Vec<_> = shared.loader.platform.examined.extract_if(.., is_gone).collect();
    gone.iter().for_each(|gone| loader::forget(shared, gone.base));
}

/// Returns the module's addresses if its exports now lead to hooks.
fn examine_one(shared: &mut Shared, module: &Module, moment: Moment) -> Option<Range<usize>> {
    if module.name().is_empty() && module.note(b"Go", GO_BUILD_ID_NOTE).is_some() {
        shared.note_gap(Area::Console, "Go writes to the console without the C library".into());
    }
    let mut is_static = false;
    let hooked = loader::examine(shared, module, |shared| {
        is_static = patch::may_hold_runtime(module);
        is_static.then(|| hook_static(shared, module, moment))
    })?;
    let redirected = (hooked.is_some() && !is_static).then(|| module.span());
    let (name, build_id) = (module.name().into(), module.build_id().into());
    let examined = Examined { base: module.base(), name, build_id, hooked };
    shared.loader.platform.examined.push(examined);
    redirected
}

fn hook_static(shared: &mut Shared, module: &Module, moment: Moment) -> Hooking {
    if settings::get().is_some_and(|settings| !settings.patch) {
        return Err("CUWHY_PATCH is 0");
    }
    if moment == Moment::Later {
        return Err("it was running before it could be patched");
    }
    let Some(patched) = patch::runtime(module, &mut shared.hooks)? else { return Ok(None) };
    loader::note_version(shared, patched.version);
    if patched.skipped > 0 {
        let path = loader::path_of(module);
        let why =
            format!("{} of the runtime's functions in {path} cannot be hooked", patched.skipped);
        shared.note_gap(Area::Runtime, why);
    }
    Ok(Some(patched.hooked))
}

pub fn runtime_version(module: &Module) -> Option<u32> {
    let entry = module.exports().find(|export| export.name == VERSION_GETTER.as_bytes())?;
    runtime::version(entry.address, |at| module.read(at))
}
