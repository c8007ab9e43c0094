//! Other processes, seen from outside.

use super::inspect;
use crate::units::Nanos;
use cuwhy_windows::processes::{self, born_and_cpu, open};
use cuwhy_windows::{check, from_wide};
use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;
use windows_sys::Win32::System::Threading::*;

const LONGEST_PATH: usize = 32 << 10;

/// The process and its descendants, parents first.
pub fn family(root: u32) -> Vec<u32> {
    let (mut others, mut family) = (processes::all(), vec![root]);
    for index in 0.. {
        let Some(&parent) = family.get(index) else { break };
        let children = others.extract_if(.., |it| it.pid != root && it.is_child_of(parent));
        family.extend(children.map(|child| child.pid));
    }
    family
}

pub fn name_and_parent(pid: u32) -> Option<(String, Option<u32>)> {
    let process = processes::all().into_iter().find(|it| it.pid == pid)?;
    let parent = process.parent();
    Some((process.name, parent))
}

/// Its own CPU time. That of children that have ended is not kept.
pub fn cpu(pid: u32) -> Option<(Nanos, Nanos)> {
    Some((Nanos(born_and_cpu(pid)?.1), Nanos::ZERO))
}

pub fn program(pid: u32) -> Option<PathBuf> {
    let (mut path, mut length) = (vec![0; LONGEST_PATH], LONGEST_PATH as u32);
    // SAFETY: the handle is open, and the buffer has that length.
    let found = unsafe {
        QueryFullProcessImageNameW(open(pid)?.as_raw_handle(), 0, path.as_mut_ptr(), &mut length)
    };
    check(found).ok().map(|()| from_wide(&path).into())
}

pub fn obstacle(pid: u32) -> Option<&'static str> {
    inspect::program(&program(pid)?).obstacle
}

/// Another user's process cannot be opened, and is not seen at all.
pub fn is_another_user(_pid: u32) -> bool {
    false
}

pub fn has_host_pids() -> bool {
    true
}

/// Windows does not show another process's variables.
pub fn is_anyone_recording(_folder: &std::path::Path) -> bool {
    false
}
