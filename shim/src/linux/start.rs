//! The shim's start and end in a process, and across `fork`.

use super::loader::{self, Moment};
use super::{exports, module, stdio, thread};
use crate::cpu::{is_linked, tls};
use crate::{cold, live, settings};
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = on_exit;

unsafe extern "C" {
    static environ: *const *const c_char;
    /// What `pthread_atfork` calls. That name can lead to libpthread, which the program may lack.
    fn __register_atfork(
        before: extern "C" fn(),
        in_parent: extern "C" fn(),
        in_child: extern "C" fn(),
        owner: *mut c_void,
    ) -> c_int;
}

/// Under any other C library the shim only forwards.
fn is_glibc() -> bool {
    is_linked!("gnu_get_libc_version")
}

/// Whether `dlopen`, `dlvsym` and `dlerror` may be called. Before 2.34, glibc keeps them in a
/// library that the shim leaves to the program to load.
pub fn has_libdl() -> bool {
    is_glibc() && is_linked!("dlvsym")
}

/// Runs before the first library's constructors, and again whenever one has been loaded.
pub extern "C" fn on_load() {
    static STARTED: AtomicBool = AtomicBool::new(false);
    // SAFETY: it is only read. It is null until the C library has initialised itself.
    if !is_glibc() || unsafe { environ.is_null() } {
        return;
    }
    if !STARTED.swap(true, Ordering::Relaxed) {
        let _errno = thread::SavedErrno::now();
        let _ = std::panic::catch_unwind(start);
    }
    loader::examine_new_modules(Moment::Loading);
}

fn start() -> Option<()> {
    std::panic::set_hook(Box::new(|_| ()));
    exports::find_next_definitions();
    settings::read()?;
    claim_load_notices()?;
    live::create()?;
    // SAFETY: the handlers live as long as the process. Being first, ours is the last to lock.
    unsafe { __register_atfork(before_fork, in_parent, in_child, std::ptr::null_mut()) };
    cold::with(|shared| {
        stdio::hook(shared);
        Some(())
    })
}

/// `None` if they go to another copy of the shim, which then does the recording.
fn claim_load_notices() -> Option<()> {
    let name = c"__gmon_start__";
    let receiver = exports::look_up(libc::RTLD_DEFAULT, name);
    if module::own_span().contains(&receiver) {
        return Some(());
    }
    // A program built with `-pg` has its own, which it also calls directly, and which acts once.
    module::find(|program| {
        let export = program.exports().find(|export| export.name == name.to_bytes());
        let ours = (on_load as *const ()).addr().wrapping_sub(program.base());
        Some(export.and_then(|export| program.replace(export.value, ours)))
    })?
}

extern "C" fn before_fork() {
    cold::before_fork();
}

extern "C" fn in_parent() {
    cold::after_fork();
}

extern "C" fn in_child() {
    live::reset_in_child();
    tls::local().thread.set(std::ptr::null_mut());
    tls::local().cells.set(0);
    tls::local().vforked.set(false);
    cold::after_fork();
}

extern "C" fn on_exit() {
    crate::trace::note_exit();
}
