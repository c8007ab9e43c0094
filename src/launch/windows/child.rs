//! Stands in for the program: leaves Ctrl-C to it, and ends as it ended.

use super::tree;
use crate::launch::{NotStarted, Pace};
use crate::trace::run_record::Exit;
use crate::units::Nanos;
use anyhow::{Context, Result};
use cuwhy_windows::{check, inject, owned, processes, wide};
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::ptr::null;
use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Console::*;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

pub struct Child {
    process: std::process::Child,
    pace: Pace,
    receipt: Option<inject::Receipt>,
    /// It kills the program if cuwhy is killed.
    _job: Option<OwnedHandle>,
}

/// The console tells every process that is attached to it, so the program has its own copy.
unsafe extern "system" fn leave_to_program(event: u32) -> i32 {
    [CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event).into()
}

/// The program's own children stay out of it, and may outlive the program.
fn job_for(process: &std::process::Child) -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK
        | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (kind, bytes) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the handles are open, and the limits are of that kind and size.
    unsafe {
        let job = owned(CreateJobObjectW(null(), null()))?;
        check(SetInformationJobObject(
            job.as_raw_handle(),
            kind,
            (&raw const limits).cast(),
            bytes,
        ))?;
        check(AssignProcessToJobObject(job.as_raw_handle(), process.as_raw_handle()))?;
        Ok(job)
    }
}

fn start(process: &std::process::Child, shim: Option<&Path>) -> io::Result<()> {
    let id = processes::first_thread(process.id()).ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: the handle is new.
    let thread = unsafe { owned(OpenThread(THREAD_SET_CONTEXT | THREAD_SUSPEND_RESUME, 0, id)) }?;
    shim.map(|shim| inject::library(process.as_handle(), thread.as_handle(), &wide(shim)))
        .transpose()?;
    // SAFETY: the handle is open.
    check((unsafe { ResumeThread(thread.as_raw_handle()) } != u32::MAX).into())
}

pub fn spawn(mut command: Command, shim: Option<&Path>) -> Result<Child> {
    let spawned = command.creation_flags(CREATE_SUSPENDED).spawn();
    let mut process = spawned.map_err(|error| NotStarted(command.get_program().into(), error))?;
    // SAFETY: the handler lives as long as the process.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_program), 1) };
    let (_job, pace) = (job_for(&process).ok(), Pace::start());
    let receipt = inject::Receipt::of(process.id()).ok();
    start(&process, shim)
        .inspect_err(|_| drop(process.kill()))
        .with_context(|| format!("cannot load cuwhy into {}", command.get_program().display()))?;
    Ok(Child { process, pace, receipt, _job })
}

/// Windows has no signals.
pub fn without_signals<R>(work: impl FnOnce() -> R) -> Result<R> {
    Ok(work())
}

/// Lets go of stdin and stdout, so that a pipe ends when the program closes its end.
pub fn release_streams() {
    // SAFETY: nothing uses a handle again once it is no longer a standard one.
    unsafe {
        for which in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE] {
            let handle = GetStdHandle(which);
            if handle != GetStdHandle(STD_ERROR_HANDLE) && GetConsoleMode(handle, &mut 0) == 0 {
                SetStdHandle(which, std::ptr::null_mut());
                CloseHandle(handle);
            }
        }
    }
}

fn kill(pid: u32) {
    // SAFETY: the handle is new.
    let _gone = unsafe {
        owned(OpenProcess(PROCESS_TERMINATE, 0, pid))
            .map(|it| TerminateProcess(it.as_raw_handle(), 1))
    };
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Why the program, which has ended, was not observed.
    pub fn obstacle(&self) -> Option<&'static str> {
        (!self.receipt.as_ref()?.is_signed())
            .then_some("it ended or refused before it had loaded cuwhy's library")
    }

    /// Calls `look` with the program's pid from time to time. Returns how it ended, and how long it ran.
    pub fn wait(
        &mut self,
        timeout: Option<Nanos>,
        mut look: impl FnMut(u32),
    ) -> Result<(Exit, Nanos)> {
        let pid = self.pid();
        loop {
            // SAFETY: the handle is open.
            unsafe {
                WaitForSingleObject(self.process.as_raw_handle(), self.pace.wait_ms().into())
            };
            if let Some(code) = self.process.try_wait()?.and_then(|status| status.code()) {
                // SAFETY: it only takes the handler away again.
                unsafe { SetConsoleCtrlHandler(Some(leave_to_program), 0) };
                return Ok((Exit::Code(code), self.pace.elapsed()));
            }
            if timeout.is_some_and(|timeout| self.pace.elapsed() >= timeout) {
                tree::family(pid).into_iter().for_each(kill);
            }
            self.pace.look_if_due(|| look(pid));
        }
    }
}

/// An exit code here has 32 bits, which `ExitCode` cannot carry.
pub fn end_as(exit: Exit) -> ExitCode {
    let (Exit::Code(code) | Exit::Signal(code)) = exit;
    std::process::exit(code)
}
