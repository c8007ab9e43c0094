//! The symbols through which the shim is entered. None of them is a CUDA name.

use super::loader::{self, Moment};
use super::module::{self, Export};
use super::{start, thread};
use crate::cpu::{OLDEST_GLIBC, forward_after, tls};
use crate::{console, hooks, live};
use cuwhy_format::api::Symbol;
use libc::{Dl_info, iovec};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The definition that the shim's own hides: the C library's, or another preloaded library's.
struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline]
    fn get(&self) -> usize {
        match self.address.load(Ordering::Relaxed) {
            0 => self.find(),
            address => address,
        }
    }

    #[cold]
    #[inline(never)]
    fn find(&self) -> usize {
        let _errno = thread::SavedErrno::now();
        // A write this early can come from an allocator that is starting, and before glibc 2.34
        // `dlsym` would enter it again.
        let is_write = self.name.to_bytes().starts_with(b"write");
        let address = if is_write {
            search_modules(true, self.name)
        } else {
            look_up(libc::RTLD_NEXT, self.name)
        };
        self.address.store(address, Ordering::Relaxed);
        address
    }
}

static DLSYM: Next = Next::new(c"dlsym");
static DLADDR: Next = Next::new(c"dladdr");
static WRITE: Next = Next::new(c"write");
static WRITEV: Next = Next::new(c"writev");
static VFORK: Next = Next::new(c"vfork");

/// Looks everything up now, so that no signal handler has to.
pub fn find_next_definitions() {
    for next in [&DLSYM, &DLADDR, &WRITE, &WRITEV, &VFORK] {
        next.address.store(look_up(libc::RTLD_NEXT, next.name), Ordering::Relaxed);
    }
}

/// The C library's own `dlsym`, called from the shim.
pub fn look_up(handle: *mut c_void, name: &CStr) -> usize {
    static LIBC_DLSYM: AtomicUsize = AtomicUsize::new(0);
    if !start::has_libdl() {
        return search_modules(handle == libc::RTLD_NEXT, name);
    }
    let mut dlsym = LIBC_DLSYM.load(Ordering::Relaxed);
    if dlsym == 0 {
        // SAFETY: both strings are C strings.
        dlsym = unsafe {
            libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), OLDEST_GLIBC.as_ptr()).addr()
        };
        LIBC_DLSYM.store(dlsym, Ordering::Relaxed);
    }
    // SAFETY: it is `dlsym`. The black box prevents a tail call, which would change `RTLD_NEXT`.
    std::hint::black_box(unsafe { transmute::<usize, Dlsym>(dlsym)(handle, name.as_ptr()).addr() })
}

fn search_modules(only_after_shim: bool, name: &CStr) -> usize {
    let mut is_skipping = only_after_shim;
    module::find(|module| {
        if is_skipping {
            is_skipping = module.part_at(module::own_span().start).is_none();
            return None;
        }
        Some(module.functions_and_data().find(|export| export.name == name.to_bytes())?.address)
    })
    .unwrap_or(0)
}

/// The program must not find our failures in `dlerror`.
pub fn forget_failure() {
    if start::has_libdl() {
        // SAFETY: it has no preconditions.
        unsafe { libc::dlerror() };
    }
}

/// Returns once no other thread is inside `dlopen`, and leaves `dlerror` as it was.
pub fn wait_for_linker() {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: the pointer is valid.
    unsafe { dladdr(std::ptr::null(), info.as_mut_ptr()) };
}

/// Every library that GCC or Clang links calls this from `_init`: after relocation, and before
/// its constructors. That is how the shim learns of a `dlopen` without wrapping it.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    start::on_load();
}

/// A second chance, for a CUDA library that was linked without `_init`.
extern "C" fn before_dlsym(_: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: `dlsym` itself reads the name.
    let is_cuda =
        || unsafe { CStr::from_ptr(name) }.to_str().ok().and_then(Symbol::parse).is_some();
    if live::get().is_some() && is_cuda() {
        loader::examine_new_modules(Moment::Later);
    }
    // A program without libdl comes here if it probes for `dlsym` with a weak reference.
    extern "C" fn find_nothing() -> usize {
        0
    }
    match DLSYM.get() {
        0 => (find_nothing as *const ()).addr(),
        dlsym => dlsym,
    }
}

extern "C" fn before_vfork() -> usize {
    let local = tls::local();
    if !local.vforked.get() || !thread::is_vfork_child() {
        thread::VFORK_PARENT.store(std::process::id(), Ordering::Relaxed);
        local.vforked.set(true);
    }
    VFORK.get()
}

// These two must see their real caller's return address, so they are reached by a jump.
forward_after!(dlsym, before_dlsym);
forward_after!(vfork, before_vfork);

/// Programs find a CUDA library's file from the address of one of its functions.
#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr(address: *const c_void, info: *mut Dl_info) -> c_int {
    type Dladdr = unsafe extern "C" fn(usize, *mut Dl_info) -> c_int;
    let next @ 1.. = DLADDR.get() else { return 0 };
    let real = hooks::behind(address.addr());
    // SAFETY: it is `dladdr`, with the caller's own pointer.
    unsafe {
        let found = transmute::<usize, Dladdr>(next)(real.unwrap_or(address.addr()), info);
        if real.is_some() && found != 0 {
            let is_it = |export: &Export| export.address == address.addr();
            if let Some(name) =
                module::find(|module| Some(module.exports().find(is_it)?.name.as_ptr()))
            {
                (*info).dli_sname = name.cast();
                (*info).dli_saddr = address.cast_mut();
            }
        }
        found
    }
}

#[expect(invalid_runtime_symbol_definitions, reason = "a cancelled thread unwinds through it")]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn write(fd: c_int, bytes: *const c_void, count: usize) -> isize {
    type Write = unsafe extern "C-unwind" fn(c_int, *const c_void, usize) -> isize;
    // SAFETY: it is `write`, with the caller's own arguments.
    console::timed(
        fd,
        || unsafe { transmute::<usize, Write>(WRITE.get())(fd, bytes, count) },
        || None,
    )
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn writev(fd: c_int, parts: *const iovec, count: c_int) -> isize {
    type Writev = unsafe extern "C-unwind" fn(c_int, *const iovec, c_int) -> isize;
    // SAFETY: it is `writev`, with the caller's own arguments.
    console::timed(
        fd,
        || unsafe { transmute::<usize, Writev>(WRITEV.get())(fd, parts, count) },
        || None,
    )
}

/// AddressSanitizer refuses to start behind a preloaded library, lest that hide its `malloc`.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
