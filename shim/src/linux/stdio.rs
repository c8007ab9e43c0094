//! glibc's stdio, whose writes no exported symbol can catch, and what a descriptor leads to.

use super::{exports, module, thread};
use crate::cold::Shared;
use crate::console;
use cuwhy_format::definition::Area;
use cuwhy_format::layout::ConsoleKind;
use std::ffi::{CStr, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};

/// The start of `struct _IO_FILE`, as `bits/types/struct_FILE.h` publishes it.
#[repr(C)]
struct File {
    _flags_to_chain: [usize; 14],
    fd: c_int,
    _flags2_to_shortbuf: [u32; 5],
    lock: *const AtomicI32,
}

type Write = unsafe extern "C-unwind" fn(*const File, *const c_void, isize) -> isize;

const TABLES: [&CStr; 2] = [c"_IO_file_jumps", c"_IO_wfile_jumps"];
const TABLE_SLOTS: usize = 21;
/// The value of a lock word for which other threads sleep.
const CONTENDED: i32 = 2;

static REAL_WRITE: AtomicUsize = AtomicUsize::new(0);

/// Every flush of every file stream comes through here; a buffered call does not.
unsafe extern "C-unwind" fn write(file: *const File, bytes: *const c_void, count: isize) -> isize {
    // SAFETY: glibc passes a stream, and the real function takes the same arguments.
    unsafe {
        let real = transmute::<usize, Write>(REAL_WRITE.load(Ordering::Relaxed));
        let is_contended = |lock: &&AtomicI32| lock.load(Ordering::Relaxed) == CONTENDED;
        let waiters =
            || (*file).lock.as_ref().filter(is_contended).map(|lock| lock.as_ptr().addr());
        console::timed((*file).fd, || real(file, bytes, count), waiters)
    }
}

/// Replaces the write slot inside glibc's own tables; it refuses any table but its own.
pub fn hook(shared: &mut Shared) {
    let real = exports::look_up(libc::RTLD_NEXT, c"_IO_file_write");
    REAL_WRITE.store(real, Ordering::Relaxed);
    let replace = |name: &&CStr| {
        let table = exports::look_up(libc::RTLD_NEXT, name);
        module::find(|module| {
            let holds_real = |slot: &usize| module.read(*slot) == Some(real.to_ne_bytes());
            module.part_at(table)?;
            let slot = (table..).step_by(size_of::<usize>()).take(TABLE_SLOTS).find(holds_real)?;
            module.replace(slot as *mut usize, (write as *const ()).addr())
        })
    };
    if real == 0 || TABLES.iter().filter_map(replace).count() < TABLES.len() {
        exports::forget_failure();
        shared.note_gap(Area::Console, "this C library's stdio is not recognised".into());
    }
}

#[cold]
pub fn kind_of(fd: c_int) -> ConsoleKind {
    let _errno = thread::SavedErrno::now();
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: the pointer is valid, and zeros are a valid `stat`.
    let status = unsafe {
        libc::fstat(fd, status.as_mut_ptr());
        status.assume_init()
    };
    match status.st_mode & libc::S_IFMT {
        libc::S_IFIFO => ConsoleKind::Pipe,
        libc::S_IFSOCK => ConsoleKind::Socket,
        libc::S_IFREG | libc::S_IFBLK => ConsoleKind::File,
        // SAFETY: it has no preconditions.
        libc::S_IFCHR if unsafe { libc::isatty(fd) } == 1 => ConsoleKind::Terminal,
        _ => ConsoleKind::Null,
    }
}
