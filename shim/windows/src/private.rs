//! Files and folders that only the user who makes them can open.

use crate::{check, owned, wide};
use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Security::*;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

const DESCRIPTOR_REVISION: u32 = 1;

/// With `share`, `make` is given nothing, and what it makes inherits its folder's permissions.
fn with_permissions<R>(
    share: bool,
    inheritance: ACE_FLAGS,
    make: impl FnOnce(*const SECURITY_ATTRIBUTES) -> io::Result<R>,
) -> io::Result<R> {
    if share {
        return make(null());
    }
    // Each has room for the longest SID, and is aligned.
    let (mut user, mut list) = ([0u64; 16], [0u64; 16]);
    let (bytes, mut token) = (size_of_val(&user) as u32, null_mut());
    let mut descriptor = SECURITY_DESCRIPTOR::default();
    let (list, descriptor) = (list.as_mut_ptr().cast(), (&raw mut descriptor).cast());
    // SAFETY: each pointer is valid for what the function writes, and until `make` returns.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = owned(token)?;
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            user.as_mut_ptr().cast(),
            bytes,
            &mut 0,
        ))?;
        let sid = (*user.as_ptr().cast::<TOKEN_USER>()).User.Sid;
        check(InitializeAcl(list, bytes, ACL_REVISION))?;
        check(AddAccessAllowedAceEx(list, ACL_REVISION, inheritance, FILE_ALL_ACCESS, sid))?;
        check(InitializeSecurityDescriptor(descriptor, DESCRIPTOR_REVISION))?;
        check(SetSecurityDescriptorDacl(descriptor, 1, list, 0))?;
        check(SetSecurityDescriptorControl(descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED))?;
    }
    make(&SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor,
        bInheritHandle: 0,
    })
}

/// Open to read and write. Others may read, move or delete it meanwhile.
pub fn create_new(path: &Path, share: bool) -> io::Result<File> {
    let access = GENERIC_READ | GENERIC_WRITE;
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the pointers are valid.
    with_permissions(share, 0, |permissions| unsafe {
        let (path, usual) = (wide(path), FILE_ATTRIBUTE_NORMAL);
        let file =
            CreateFileW(path.as_ptr(), access, sharing, permissions, CREATE_NEW, usual, null_mut());
        Ok(owned(file)?.into())
    })
}

/// With `and_parents` it may exist already.
pub fn make_folder(path: &Path, share: bool, and_parents: bool) -> io::Result<()> {
    if let Some(parent) = path.parent().filter(|_| and_parents) {
        std::fs::create_dir_all(parent)?;
    }
    let made = with_permissions(share, OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE, |permissions| {
        // SAFETY: the pointers are valid.
        check(unsafe { CreateDirectoryW(wide(path).as_ptr(), permissions) })
    });
    if and_parents && path.is_dir() { Ok(()) } else { made }
}
