//! Stands in for the program: passes on its signals, stops when it stops, and ends as it ended.

use super::{inherited, tree};
use crate::launch::{NotStarted, Pace};
use crate::trace::run_record::Exit;
use crate::units::Nanos;
use anyhow::Result;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, dup2_stdin, dup2_stdout, getpid, getsid};
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

pub struct Child {
    pid: i32,
    pace: Pace,
    signals: SignalFd,
    earlier_mask: SigSet,
    /// Whether the terminal has asked the job to stop, and it has not yet.
    is_asked_to_stop: bool,
}

/// The shim is in the command's environment already.
pub fn spawn(mut command: Command, _shim: Option<&Path>) -> Result<Child> {
    let earlier_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals =
        SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let prepare = move || {
        inherited::restore()?;
        // SIGKILL cannot be passed on, so the kernel does it.
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        Ok(earlier_mask.thread_set_mask()?)
    };
    let pace = Pace::start();
    // SAFETY: `prepare` makes only async-signal-safe calls.
    let spawned = unsafe { command.pre_exec(prepare) }.spawn();
    let pid = spawned.map_err(|error| NotStarted(command.get_program().into(), error))?.id() as i32;
    Ok(Child { pid, pace, signals, earlier_mask, is_asked_to_stop: false })
}

/// Threads that start in `work` leave signals to the one that waits for the program.
pub fn without_signals<R>(work: impl FnOnce() -> R) -> Result<R> {
    let earlier_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = work();
    earlier_mask.thread_set_mask()?;
    Ok(result)
}

/// Lets go of stdin and stdout, so that a pipe ends when the program closes its end.
pub fn release_streams() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (dup2_stdin(&null), dup2_stdout(&null));
    }
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Whatever keeps the shim out shows from outside.
    pub fn obstacle(&self) -> Option<&'static str> {
        None
    }

    /// Calls `look` with the program's pid from time to time. Returns how it ended, and how long it ran.
    pub fn wait(
        &mut self,
        timeout: Option<Nanos>,
        mut look: impl FnMut(u32),
    ) -> Result<(Exit, Nanos)> {
        let pid = self.pid();
        loop {
            let wait_ms = self.pace.wait_ms();
            let _interrupted =
                poll(&mut [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)], wait_ms);
            while let Some(signal) = self.signals.read_signal()? {
                self.pass_on(&signal);
            }
            if let Some(exit) = self.reap()? {
                while self.signals.read_signal()?.is_some() {}
                self.earlier_mask.thread_set_mask()?;
                return Ok((exit, self.pace.elapsed()));
            }
            if timeout.is_some_and(|timeout| self.pace.elapsed() >= timeout) {
                for pid in tree::family(pid) {
                    let _gone = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
                }
            }
            self.pace.look_if_due(|| look(pid));
        }
    }

    fn pass_on(&mut self, signal: &siginfo) {
        let number = signal.ssi_signo as i32;
        self.is_asked_to_stop |= matches!(number, libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU);
        self.is_asked_to_stop &= number != libc::SIGCONT;
        // The terminal signals the whole group, so the program has its own copy. A hang-up, though,
        // goes to the session's leader alone, and an inherited alarm to this process alone.
        let is_sent = signal.ssi_code <= 0 && signal.ssi_pid != self.pid();
        let is_ours_alone =
            number == libc::SIGALRM || number == libc::SIGHUP && getsid(None) == Ok(getpid());
        if number != libc::SIGCHLD && (is_sent || is_ours_alone) {
            // SAFETY: the child has not been reaped, so the pid is still its own.
            unsafe { libc::kill(self.pid, number) };
        }
    }

    /// Reaps orphans too, which come to a container's first process.
    fn reap(&mut self) -> Result<Option<Exit>> {
        loop {
            let mut raw = 0;
            // SAFETY: the pointer is valid. nix's wrapper would refuse a real-time signal.
            let pid = nix::Error::result(unsafe {
                libc::waitpid(-1, &mut raw, libc::WNOHANG | libc::WUNTRACED)
            })?;
            let status = ExitStatus::from_raw(raw);
            match (pid, status.stopped_signal()) {
                (0, _) => return Ok(None),
                _ if pid != self.pid => {}
                // A debugger's SIGSTOP is followed by a SIGCONT that we would never get.
                (_, Some(libc::SIGSTOP)) if !self.is_asked_to_stop => {}
                (_, Some(stop)) => stop_with(Signal::try_from(stop)?)?,
                (_, None) => {
                    return Ok(status.signal().map(Exit::Signal).or(status.code().map(Exit::Code)));
                }
            }
        }
    }
}

fn stop_with(signal: Signal) -> nix::Result<()> {
    raise(signal)?;
    SigSet::from(signal).thread_unblock()?;
    SigSet::from(signal).thread_block()
}

/// Returns only with an exit code: a container's first process cannot kill itself.
pub fn end_as(exit: Exit) -> ExitCode {
    match exit {
        Exit::Code(code) => ExitCode::from(code as u8),
        Exit::Signal(number) => {
            // Any core dump should be the program's.
            let _ = (setrlimit(Resource::RLIMIT_CORE, 0, 0), prctl::set_dumpable(false));
            let _ = SigSet::all().thread_unblock();
            // SAFETY: the default action needs no handler.
            unsafe {
                libc::signal(number, libc::SIG_DFL);
                libc::raise(number);
            }
            ExitCode::from(128 + number as u8)
        }
    }
}
