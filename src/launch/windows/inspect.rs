//! Tells from a program's file whether the shim can enter it.

use crate::files::open_regular;
use anyhow::{Result, bail};
use object::read::pe::{ImageNtHeaders, PeFile32, PeFile64};
use object::{FileKind, LittleEndian, ReadCache, pe};
use std::path::Path;
use std::process::Command;

#[derive(Default)]
pub struct Program {
    /// Why it cannot be observed.
    pub obstacle: Option<&'static str>,
}

/// A script, or a file that cannot be read, has no known obstacle.
pub fn program(path: &Path) -> Program {
    Program { obstacle: obstacle(path) }
}

fn obstacle(path: &Path) -> Option<&'static str> {
    let data = &ReadCache::new(open_regular(path).ok()?);
    if FileKind::parse(data).ok()? == FileKind::Pe32 {
        // .NET code has the same header, and may run as 64-bit.
        let is_managed =
            PeFile32::parse(data).ok()?.data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR);
        return is_managed.is_none().then_some("it is a 32-bit program");
    }
    let machine = PeFile64::parse(data).ok()?.nt_headers().file_header().machine.get(LittleEndian);
    (machine != pe::IMAGE_FILE_MACHINE_AMD64).then_some("it is not an x86-64 program")
}

impl Program {
    /// The shim is loaded as the program starts, so the command stays as it is.
    pub fn prepare(&self, command: &mut Command, _shim: &Path) -> Result<()> {
        let Some(why) = self.obstacle else { return Ok(()) };
        bail!(
            "cannot record {}: {why}, and cuwhy needs a 64-bit x86 one",
            command.get_program().display()
        )
    }
}
