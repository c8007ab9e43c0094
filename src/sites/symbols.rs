//! Function, file and line for an address, from the names that the trace stores or else from the
//! module's file, if it is still the same build.

use crate::trace::model::Frame;
use crate::trace::open_regular;
use addr2line::Loader;
use cuwhy_format::definition::Module;
use object::Object;
use object::read::{ReadCache, elf::ElfFile64};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    /// Mangled.
    pub symbol: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// By module and offset; several where calls were inlined, innermost first.
pub type Names = BTreeMap<String, Vec<Location>>;

#[derive(Default)]
pub struct Symbols {
    pub names: Names,
    loaders: HashMap<Rc<Module>, Option<Loader>>,
}

fn load(module: &Module) -> Option<Loader> {
    let cache = ReadCache::new(open_regular(Path::new(&module.path)).ok()?);
    let file = ElfFile64::<object::Endianness, _>::parse(&cache).ok()?;
    (file.build_id().ok()?.unwrap_or_default() == module.build_id)
        .then(|| Loader::new(&module.path).ok())?
}

fn look_up(loader: &Loader, offset: u64) -> Vec<Location> {
    let mut locations = Vec::new();
    if let Ok(mut frames) = loader.find_frames(offset) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let place = frame.location.as_ref();
            locations.push(Location {
                symbol: name.map(Into::into),
                file: place.and_then(|place| place.file).map(Into::into),
                line: place.and_then(|place| place.line),
            });
        }
    }
    if locations.is_empty() {
        locations.push(Location::default());
    }
    // The symbol table has the full name, where line tables alone have only its last part.
    if let Some((outermost, symbol)) = locations.last_mut().zip(loader.find_symbol(offset)) {
        outermost.symbol = Some(symbol.into());
    }
    locations
}

impl Symbols {
    pub fn new(names: Names) -> Self {
        Self { names, loaders: HashMap::new() }
    }

    /// Never empty, unless the stored names are damaged.
    pub fn locations(&mut self, frame: &Frame) -> Vec<Location> {
        let build: String =
            frame.module.build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        let key = format!("{} {build} {:#x}", frame.module.path, frame.offset);
        let resolve = || {
            let loader =
                self.loaders.entry(frame.module.clone()).or_insert_with(|| load(&frame.module));
            loader
                .as_ref()
                .map_or(vec![Location::default()], |loader| look_up(loader, frame.offset))
        };
        self.names.entry(key).or_insert_with(resolve).clone()
    }
}
