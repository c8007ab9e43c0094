//! What the command inherited and Rust's start-up changes: ignored signals and closed standard
//! descriptors. The program gets them back as they were.

use nix::sys::signal::{SigHandler, Signal, signal};
use std::sync::atomic::{AtomicU64, Ordering};

/// The signals whose disposition the command changes for itself.
const SIGNALS: [Signal; 3] = [Signal::SIGPIPE, Signal::SIGCHLD, Signal::SIGXFSZ];

static IGNORED: AtomicU64 = AtomicU64::new(0);
static CLOSED: AtomicU64 = AtomicU64::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember;

extern "C" fn remember() {
    for wanted in SIGNALS {
        // A child can be waited for only if SIGCHLD is not ignored.
        let ours = if wanted == Signal::SIGCHLD { SigHandler::SigDfl } else { SigHandler::SigIgn };
        // SAFETY: no handler is installed or replaced.
        let was_ignored = matches!(unsafe { signal(wanted, ours) }, Ok(SigHandler::SigIgn));
        IGNORED.fetch_or(u64::from(was_ignored) << wanted as u32, Ordering::Relaxed);
    }
    for fd in 0..3 {
        // SAFETY: it only asks.
        let is_closed = unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0;
        CLOSED.fetch_or(u64::from(is_closed) << fd, Ordering::Relaxed);
    }
}

/// For the child, between `fork` and `exec`.
pub fn restore() -> nix::Result<()> {
    std::hint::black_box(&BEFORE_MAIN);
    for wanted in SIGNALS {
        let was_ignored = IGNORED.load(Ordering::Relaxed) >> wanted as u32 & 1 == 1;
        // SAFETY: no handler is installed or replaced.
        unsafe {
            signal(wanted, if was_ignored { SigHandler::SigIgn } else { SigHandler::SigDfl })
        }?;
    }
    for fd in (0..3).filter(|fd| CLOSED.load(Ordering::Relaxed) >> fd & 1 == 1) {
        // SAFETY: it is the null device that Rust opened, and nothing here uses it again.
        unsafe { libc::close(fd) };
    }
    Ok(())
}
