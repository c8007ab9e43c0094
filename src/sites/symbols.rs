//! Function, file and line for an address, from the names that the trace stores or else from the
//! module's file, if it is still the same build.

use super::pdb::Pdb;
use crate::files::open_regular;
use crate::names::file_name;
use crate::trace::model::Frame;
use crate::trace::run_record::{Location, Names};
use addr2line::Loader;
use cuwhy_format::definition::Module;
use object::Object;
use object::read::ReadCache;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const SYSTEM_DEBUG_FILES: &str = "/usr/lib/debug";

#[derive(Default)]
pub struct Symbols {
    pub names: Names,
    /// Folders of unstripped or debug files.
    folders: Vec<PathBuf>,
    pub(super) is_redacted: bool,
    loaders: HashMap<Arc<Module>, Option<Source>>,
}

enum Source {
    /// With the address that the file gives its own start.
    Dwarf(Box<Loader>, u64),
    Pdb(Box<Pdb>),
}

fn hex(build_id: &[u8]) -> String {
    build_id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `None` unless the file is of that build. A program leads to its PDB, beside it or where it was made.
fn open(path: &Path, build_id: &[u8]) -> Option<Source> {
    let pdb =
        |path: &Path| Some(Source::Pdb(Pdb::open(open_regular(path).ok()?, build_id)?.into()));
    let cache = ReadCache::new(open_regular(path).ok()?);
    let Ok(file) = object::File::parse(&cache) else { return pdb(path) };
    let link = file.pdb_info().ok()?;
    let guid = link.map(|link| link.guid());
    (guid.as_ref().map(|it| &it[..]).or(file.build_id().ok()?).unwrap_or_default() == build_id)
        .then_some(())?;
    let linked = link.and_then(|link| {
        let made = String::from_utf8_lossy(link.path());
        pdb(&path.with_file_name(file_name(&made))).or_else(|| pdb(Path::new(&*made)))
    });
    linked.or_else(|| {
        Some(Source::Dwarf(Loader::new(path).ok()?.into(), file.relative_address_base()))
    })
}

/// The first of the same build: in the user's folders, among the system's debug files, or its own.
fn load(module: &Module, folders: &[PathBuf]) -> Option<Source> {
    let (name, id) = (file_name(&module.path), hex(&module.build_id));
    let by_id =
        id.split_at_checked(2).map(|(folder, rest)| format!(".build-id/{folder}/{rest}.debug"));
    let in_folder = |folder: &PathBuf| {
        let named = by_id.iter().map(String::as_str).chain([name]).map(|name| folder.join(name));
        // Without a build id only its name can vouch for a file.
        let all = fs::read_dir(folder).into_iter().flatten().flatten().filter(|_| !id.is_empty());
        named.chain(all.map(|entry| entry.path())).collect::<Vec<_>>()
    };
    let system = by_id.as_ref().map(|path| Path::new(SYSTEM_DEBUG_FILES).join(path));
    let mut paths =
        folders.iter().flat_map(in_folder).chain(system).chain([module.path.clone().into()]);
    paths.find_map(|path| open(&path, &module.build_id))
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
    /// Stored names that lack a line are looked up again if there are folders to look in.
    pub fn new(mut names: Names, folders: Vec<PathBuf>, is_redacted: bool) -> Self {
        names.retain(|_, locations| {
            folders.is_empty() || locations.iter().any(|it| it.line.is_some())
        });
        Self { names, folders, is_redacted, loaders: HashMap::new() }
    }

    /// Never empty, unless the stored names are damaged.
    pub fn locations(&mut self, frame: &Frame) -> Vec<Location> {
        let key =
            format!("{} {} {:#x}", frame.module.path, hex(&frame.module.build_id), frame.offset);
        let resolve = || {
            let loader = self
                .loaders
                .entry(frame.module.clone())
                .or_insert_with(|| load(&frame.module, &self.folders));
            let found = loader.as_ref().and_then(|source| match source {
                Source::Dwarf(loader, base) => {
                    Some(look_up(loader, base.wrapping_add(frame.offset)))
                }
                Source::Pdb(pdb) => pdb.look_up(frame.offset).filter(|found| !found.is_empty()),
            });
            found.unwrap_or(vec![Location::default()])
        };
        self.names.entry(key).or_insert_with(resolve).clone()
    }
}
