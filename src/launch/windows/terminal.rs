//! Stand-ins for the program's console. A pseudo-console would redraw what is written to it, so
//! these are pipes.

use anyhow::Result;
use cuwhy_windows::{check, owned};
use std::fs::File;
use std::os::windows::io::AsRawHandle;
use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::CompareObjectHandles;
use windows_sys::Win32::System::Pipes::CreatePipe;

fn pipe(room: u32) -> Result<(File, File)> {
    let (mut ours, mut theirs) = (null_mut(), null_mut());
    // SAFETY: the pointers are valid, and both handles are new.
    unsafe {
        check(CreatePipe(&mut ours, &mut theirs, null(), room))?;
        Ok((owned(ours)?.into(), owned(theirs)?.into()))
    }
}

/// Our end and the program's. It holds about as much as a terminal does.
pub fn open() -> Result<(File, File)> {
    pipe(4 << 10)
}

/// The same, for output that is to be passed on.
pub fn like(_destination: &File) -> Result<(File, File)> {
    pipe(64 << 10)
}

pub fn is_same(a: &File, b: &File) -> Result<bool> {
    use std::io::IsTerminal;
    // SAFETY: both handles are open.
    let is_one = unsafe { CompareObjectHandles(a.as_raw_handle(), b.as_raw_handle()) } != 0;
    Ok(is_one || a.is_terminal() && b.is_terminal())
}
