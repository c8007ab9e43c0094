//! Runs a bundled test app: on the GPU if there is one, and otherwise on the simulated driver.

use super::os::{DRIVER_NAME, terminal};
use super::{Folder, Recorded, Recording, bundle, without_signals};
use crate::trace::run_record::Exit;
use anyhow::{Result, ensure};
use cuwhy_test_catalog::{App, SCENARIO, Stage};
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// A terminal over a slow link, or one that is busy scrolling.
const SLOW_TERMINAL_BYTES_PER_MS: usize = 100;

pub fn has_gpu() -> bool {
    let ask = || -> Result<bool, libloading::Error> {
        let mut count = 0;
        // SAFETY: these are the driver's functions, with their documented signatures.
        unsafe {
            let driver = std::mem::ManuallyDrop::new(libloading::Library::new(DRIVER_NAME)?);
            let init = driver.get::<unsafe extern "C" fn(u32) -> u32>(b"cuInit")?;
            let device_count =
                driver.get::<unsafe extern "C" fn(*mut i32) -> u32>(b"cuDeviceGetCount")?;
            let is_simulated = driver.get::<*const ()>(b"cuwhy_simulated_driver").is_ok();
            Ok(!is_simulated && init(0) == 0 && device_count(&mut count) == 0 && count > 0)
        }
    };
    matches!(without_signals(ask), Ok(Ok(true)))
}

/// The writing end of a terminal whose output is read slowly and thrown away.
fn slow_terminal() -> Result<File> {
    let (mut screen, writer) = terminal::open()?;
    std::thread::spawn(move || {
        let mut bytes = [0; SLOW_TERMINAL_BYTES_PER_MS];
        while screen.read(&mut bytes).is_ok_and(|count| count > 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    Ok(writer)
}

/// Another process that keeps the GPU busy for as long as this lives.
struct Neighbour(Child);

impl Neighbour {
    fn start(mut command: Command) -> Result<Self> {
        let mut neighbour =
            Self(command.arg("--helper").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let line = neighbour.0.stdout.take().and_then(|ready| BufReader::new(ready).lines().next());
        ensure!(line.is_some(), "the neighbour did not start");
        Ok(neighbour)
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        let _reaped = self.0.wait();
    }
}

fn set_simulated_heat(driver: &Path, is_hot: bool) -> Result<()> {
    // SAFETY: it is the bundled driver, which has that function. It stays loaded, to serve as NVML.
    unsafe {
        let driver = std::mem::ManuallyDrop::new(libloading::Library::new(driver)?);
        driver.get::<unsafe extern "C" fn(bool)>(b"cuwhy_simulate_heat")?(is_hot);
    }
    Ok(())
}

/// It fails if the app does, as when its kernels' results are wrong.
pub fn record(app: &App, cured: bool, folder: &Folder, has_gpu: bool) -> Result<Recorded> {
    let mut shown = vec![OsString::from(app.name)];
    shown.extend(cured.then(|| "--cured".into()));
    let simulated =
        (!has_gpu || app.stage == Stage::Simulated).then(bundle::simulated_driver).transpose()?;
    let command = || -> Result<Command> {
        let mut command = bundle::test_apps(simulated.as_deref())?;
        command.args(&shown).stdout(Stdio::null());
        if simulated.is_some() {
            command.env_remove("CUDA_VISIBLE_DEVICES");
            // Windows is still Windows once the app is cured.
            command.envs((!cured || app.name == "wddm-batching").then_some((SCENARIO, app.name)));
        }
        Ok(command)
    };
    let nvml = simulated.as_ref().map(|folder| folder.join(DRIVER_NAME));
    nvml.as_ref()
        .map(|nvml| set_simulated_heat(nvml, app.name == "gpu-throttled" && !cured))
        .transpose()?;
    let _neighbour = (app.stage == Stage::Neighbour && !cured)
        .then(|| Neighbour::start(command()?))
        .transpose()?;
    let mut command = command()?;
    if app.stage == Stage::SlowTerminal {
        command.stdout(without_signals(slow_terminal)??);
    }
    let options = Recording { nvml, ..Recording::default() };
    let recorded = super::record(command, &shown, folder, &options, || ())?;
    ensure!(recorded.exit == Exit::Code(0), "the test app {} did not run to its end", app.name);
    Ok(recorded)
}
