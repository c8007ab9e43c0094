//! Tells from a program's file whether the shim can enter it, and what that takes.

use crate::files::open_regular;
use anyhow::Result;
use nix::unistd::{getgid, getuid};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, FileKind, ReadCache, elf};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

#[derive(Default)]
pub struct Program {
    /// Why it cannot be observed.
    pub obstacle: Option<&'static str>,
    /// Whether it loads AddressSanitizer as a shared library.
    uses_asan: bool,
}

/// A script, or a file that cannot be read, has no known obstacle.
pub fn program(path: &Path) -> Program {
    read(path).unwrap_or_default()
}

fn read(path: &Path) -> Option<Program> {
    let blocked = |why| Some(Program { obstacle: Some(why), uses_asan: false });
    let metadata = path.metadata().ok()?;
    if metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != getuid().as_raw()
        || metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != getgid().as_raw()
    {
        return blocked("it is setuid or setgid, so the system ignores LD_PRELOAD");
    }
    let data = &ReadCache::new(open_regular(path).ok()?);
    if FileKind::parse(data).ok()? == FileKind::Elf32 {
        return blocked("it is a 32-bit program");
    }
    let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, data).ok()?;
    let sections = header.sections(endian, data).ok()?;
    match segments.iter().find_map(|segment| segment.interpreter(endian, data).ok()?) {
        // The dynamic linker has no interpreter either, and can be run as a program.
        None if path.canonicalize().ok()?.file_name()?.to_string_lossy().starts_with("ld-") => None,
        None => blocked("it is statically linked"),
        Some(linker) if String::from_utf8_lossy(linker).contains("ld-musl") => {
            blocked("it uses musl, not glibc")
        }
        Some(_) => {
            let (entries, link) =
                sections.iter().find_map(|section| section.dynamic(endian, data).ok()?)?;
            let strings = sections.strings(endian, data, link).ok()?;
            let needed = entries.iter().filter(|entry| entry.d_tag(endian) == elf::DT_NEEDED);
            let mut names = needed.filter_map(|entry| entry.string(endian, strings).ok());
            let uses_asan = names
                .any(|name| name.starts_with(b"libasan.") || name.starts_with(b"libclang_rt.asan"));
            Some(Program { obstacle: None, uses_asan })
        }
    }
}

/// The user's own preloads stay, and stay first. Another copy of the shim goes.
fn preload_list(shim: &Path) -> OsString {
    let earlier = env::var_os("LD_PRELOAD").unwrap_or_default();
    let entries = earlier.as_bytes().split(|byte| b" :".contains(byte)).map(OsStr::from_bytes);
    let mut entries: Vec<_> = entries
        .filter(|entry| !entry.is_empty() && Path::new(entry).file_name() != shim.file_name())
        .collect();
    entries.push(shim.as_os_str());
    entries.join(OsStr::new(":"))
}

impl Program {
    pub fn prepare(&self, command: &mut Command, shim: &Path) -> Result<()> {
        command.env("LD_PRELOAD", preload_list(shim));
        // The shim asks for this too, but a program with default options of its own overrides it.
        if self.uses_asan {
            let mut all = OsString::from("verify_asan_link_order=0:");
            all.push(env::var_os("ASAN_OPTIONS").unwrap_or_default());
            command.env("ASAN_OPTIONS", all);
        }
        Ok(())
    }
}
