//! Finds and loads CUPTI.

use super::{exports, module, start};
use crate::{cold, driver};
use cuwhy_format::libraries::{self, Role};
use std::ffi::{CStr, CString, c_void};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

const OLDEST_MAJOR: u32 = 12;
/// From the folder of a runtime: in a toolkit, in an older one, and among Python's packages.
const NEARBY: [&str; 4] =
    [".", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64", "../../cuda_cupti/lib"];

/// It is never unloaded.
pub struct Library(*mut c_void);

impl Library {
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        Some(exports::look_up(self.0, name)).filter(|address| *address != 0)
    }
}

/// The program's own copy comes first, since two in one process do not work.
fn candidates(newest_major: u32) -> Vec<CString> {
    let (mut loaded, mut folders) = (Vec::new(), Vec::new());
    module::each(|module| {
        if module.soname().starts_with(b"libcupti.") {
            loaded.push(module.path());
        } else if libraries::role(module.soname()) == Some(Role::Runtime) {
            folders.push(module.path().with_file_name(""));
        }
        ControlFlow::Continue(())
    });
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os);
    folders
        .extend(toolkits.chain(["/usr/local/cuda".into()]).map(|it| Path::new(&it).join("lib64")));
    let nearby = folders.iter().flat_map(|folder| NEARBY.map(|path| folder.join(path)));
    // The empty path leaves the search to the dynamic linker.
    let folders: Vec<_> =
        nearby.filter(|path| path.is_absolute()).chain([PathBuf::new()]).collect();
    let versions = (OLDEST_MAJOR..=newest_major).rev().map(|major| major.to_string());
    let names = versions.chain(["11.8".into()]).map(|version| format!("libcupti.so.{version}"));
    let paths = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
    let paths = loaded.into_iter().chain(paths);
    paths.filter_map(|path| CString::new(path.into_os_string().into_vec()).ok()).collect()
}

pub fn open() -> Option<Library> {
    start::has_libdl().then_some(())?;
    let newest_major = driver::version()? / 1000;
    let paths = cold::with(|_| Some(candidates(newest_major)))?;
    // Outside the cold section, which has to be free to examine what is loaded.
    let library = paths.iter().find_map(|path| {
        // SAFETY: the path is a C string.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NODELETE) };
        (!handle.is_null()).then_some(Library(handle))
    });
    exports::forget_failure();
    cold::with(|_| {
        drop(paths);
        library
    })
}
