//! The machine's processes and threads.

use crate::{from_wide, owned, times};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::Threading::*;

pub struct Process {
    pub pid: u32,
    pub name: String,
    /// That process may have ended, and its pid have gone to another.
    started_by: u32,
}

impl Process {
    /// One that is younger than its child only has the parent's pid.
    pub fn parent(&self) -> Option<u32> {
        let born = |pid| Some(born_and_cpu(pid)?.0);
        (born(self.started_by)? <= born(self.pid)?).then_some(self.started_by)
    }

    pub fn is_child_of(&self, pid: u32) -> bool {
        self.started_by == pid && self.parent().is_some()
    }
}

pub fn open(pid: u32) -> Option<OwnedHandle> {
    // SAFETY: the handle is new.
    unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid)) }.ok()
}

pub fn born_and_cpu(pid: u32) -> Option<(u64, u64)> {
    times(GetProcessTimes, open(pid)?.as_raw_handle())
}

type Step<T> = unsafe extern "system" fn(HANDLE, *mut T) -> i32;

fn list<T: Copy>(what: u32, mut entry: T, first: Step<T>, next: Step<T>) -> Vec<T> {
    // SAFETY: the entry is of the type that the functions fill, and gives its own size.
    unsafe {
        let Ok(snapshot) = owned(CreateToolhelp32Snapshot(what, 0)) else { return Vec::new() };
        let steps = std::iter::once(first).chain(std::iter::repeat(next));
        steps
            .map_while(|step| (step(snapshot.as_raw_handle(), &mut entry) != 0).then_some(entry))
            .collect()
    }
}

pub fn all() -> Vec<Process> {
    let entry =
        PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let describe = |it: PROCESSENTRY32W| Process {
        pid: it.th32ProcessID,
        name: from_wide(&it.szExeFile).to_string_lossy().into(),
        started_by: it.th32ParentProcessID,
    };
    list(TH32CS_SNAPPROCESS, entry, Process32FirstW, Process32NextW)
        .into_iter()
        .map(describe)
        .collect()
}

pub fn first_thread(pid: u32) -> Option<u32> {
    let entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    let threads = list(TH32CS_SNAPTHREAD, entry, Thread32First, Thread32Next);
    Some(threads.iter().find(|it| it.th32OwnerProcessID == pid)?.th32ThreadID)
}
