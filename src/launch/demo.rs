//! Runs a bundled test app: on the GPU if there is one, and otherwise on the simulated driver.

use super::{Folder, Recorded, Recording, bundle};
use anyhow::Result;
use cuwhy_test_catalog::App;
use nix::pty::openpty;
use nix::sys::signal::SigSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::time::Duration;

/// A terminal over a slow link, or one that is busy scrolling.
const SLOW_TERMINAL_BYTES_PER_MS: usize = 100;

pub fn has_gpu() -> bool {
    let ask = || -> Result<bool, libloading::Error> {
        let mut count = 0;
        // SAFETY: these are the driver's functions, with their documented signatures.
        unsafe {
            let driver = std::mem::ManuallyDrop::new(libloading::Library::new("libcuda.so.1")?);
            let init = driver.get::<unsafe extern "C" fn(u32) -> u32>(b"cuInit")?;
            let device_count =
                driver.get::<unsafe extern "C" fn(*mut i32) -> u32>(b"cuDeviceGetCount")?;
            Ok(init(0) == 0 && device_count(&mut count) == 0 && count > 0)
        }
    };
    ask().unwrap_or(false)
}

/// The writing end of a terminal whose output is read slowly and thrown away.
fn slow_terminal() -> Result<OwnedFd> {
    let terminal = openpty(None, None)?;
    // Copies are closed on exec, and the originals are not.
    let (mut screen, writer) =
        (File::from(terminal.master.try_clone()?), terminal.slave.try_clone()?);
    std::thread::spawn(move || {
        let mut bytes = [0; SLOW_TERMINAL_BYTES_PER_MS];
        while screen.read(&mut bytes).is_ok_and(|count| count > 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    Ok(writer)
}

pub fn record(app: &App, cured: bool, folder: &Folder) -> Result<Recorded> {
    let mut shown = vec![OsString::from(app.name)];
    shown.extend(cured.then(|| "--cured".into()));
    let mut command = Command::new(bundle::test_apps()?);
    command.args(&shown);
    // Threads that start here, the driver's too, must leave signals to the one that waits.
    let earlier_mask = SigSet::all().thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK)?;
    if !has_gpu() {
        command
            .env("LD_LIBRARY_PATH", bundle::simulated_driver()?)
            .env_remove("CUDA_VISIBLE_DEVICES");
    }
    command.stdout(if app.needs_slow_terminal { slow_terminal()?.into() } else { Stdio::null() });
    earlier_mask.thread_set_mask()?;
    super::record(command, &shown, folder, &Recording::default(), || ())
}
