//! Function, file and line from a PDB, which is where Microsoft's tools keep them.

use super::Location;
use pdb_addr2line::pdb::PDB;
use pdb_addr2line::{Context, ContextPdbData};
use std::fs::File;

pub struct Pdb(ContextPdbData<'static, 'static, File>);

impl Pdb {
    /// `None` unless the file is a PDB with that GUID.
    pub fn open(file: File, guid: &[u8]) -> Option<Self> {
        let mut pdb = PDB::open(file).ok()?;
        (pdb.pdb_information().ok()?.guid.to_bytes_le() == guid).then_some(())?;
        ContextPdbData::try_from_pdb(pdb).ok().map(Self)
    }

    /// Innermost first.
    pub fn look_up(&self, offset: u64) -> Option<Vec<Location>> {
        let flags = pdb_addr2line::TypeFormatterFlags::NO_FUNCTION_RETURN
            | pdb_addr2line::TypeFormatterFlags::NO_ARGUMENTS;
        let context: Context = self.0.make_context_with_formatter_flags(flags).ok()?;
        let frames = context.find_frames(offset.try_into().ok()?).ok()??.frames.into_iter();
        Some(
            frames
                .map(|it| Location {
                    symbol: it.function,
                    file: it.file.map(Into::into),
                    line: it.line,
                })
                .collect(),
        )
    }
}
