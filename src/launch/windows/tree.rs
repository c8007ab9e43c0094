//! Other processes, seen from outside.

use super::inspect;
use crate::units::Nanos;
use cuwhy_windows::{check, from_wide, owned, processes, times};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::PathBuf;
use windows_sys::Win32::System::Threading::*;

const LONGEST_PATH: usize = 32 << 10;

fn open(pid: u32) -> Option<OwnedHandle> {
    // SAFETY: the handle is new.
    unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid)) }.ok()
}

fn born_and_cpu(pid: u32) -> Option<(u64, u64)> {
    times(GetProcessTimes, open(pid)?.as_raw_handle())
}

/// The process and its descendants, parents first.
pub fn family(root: u32) -> Vec<u32> {
    let (mut others, mut family) = (processes::all(), vec![root]);
    let born = |pid| born_and_cpu(pid).map(|(born, _)| born);
    for index in 0.. {
        let Some(&parent) = family.get(index) else { break };
        // An older one was started by an earlier process with that pid.
        let children = others.extract_if(.., |it| {
            it.parent == parent && it.pid != root && born(it.pid) >= born(parent)
        });
        family.extend(children.map(|child| child.pid));
    }
    family
}

pub fn name_and_parent(pid: u32) -> Option<(String, u32)> {
    processes::all().into_iter().find(|it| it.pid == pid).map(|it| (it.name, it.parent))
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
