//! The software and hardware that the program ran on.

use crate::trace::machine::{Link, Period};
use crate::trace::model::{self, Trace};
use crate::units::Nanos;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub struct System {
    pub os: Option<String>,
    pub cpu: Option<String>,
    /// The version that recorded the trace.
    pub cuwhy: String,
    /// The newest CUDA version that the driver supports.
    pub driver: Option<String>,
    /// Its own version, from NVML.
    pub driver_release: Option<String>,
    /// Each runtime's version, if there are several.
    pub runtime: Option<String>,
    pub libraries: BTreeSet<String>,
    pub settings: BTreeMap<String, String>,
}

fn version(number: u32) -> String {
    format!("{}.{}", number / 1000, number % 1000 / 10)
}

pub fn system(trace: &Trace) -> System {
    let processes = &trace.processes;
    let runtimes: BTreeSet<_> = processes.iter().flat_map(|it| &it.runtime_versions).collect();
    let runtimes: Vec<_> = runtimes.into_iter().map(|it| version(*it)).collect();
    let first = processes.first().map(|process| &process.info);
    let driver = processes.iter().find_map(|process| process.driver_version);
    System {
        os: first.map(|info| info.os.clone()),
        cpu: first.and_then(|info| info.cpu.clone()),
        cuwhy: first.map_or(env!("CARGO_PKG_VERSION").into(), |info| info.shim_version.clone()),
        driver: driver.map(version),
        driver_release: trace.machine().and_then(|machine| machine.driver.clone()),
        runtime: (!runtimes.is_empty()).then(|| runtimes.join(", ")),
        libraries: processes.iter().flat_map(|process| process.libraries.clone()).collect(),
        settings: processes.iter().rev().flat_map(|process| process.settings.clone()).collect(),
    }
}

#[derive(Default, Serialize)]
pub struct Device {
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub compute_capability: Option<String>,
    pub multiprocessors: Option<u32>,
    pub driver_model: Option<&'static str>,
    /// Means over the time in which the program used it.
    #[serde(flatten)]
    pub reading: Reading,
    pub max_clock_mhz: Option<u32>,
    pub link: Option<Link>,
    pub max_link: Option<Link>,
    pub neighbours: Option<Vec<Neighbour>>,
    pub periods: Option<Vec<DevicePeriod>>,
}

#[derive(Default, Serialize)]
pub struct Reading {
    #[serde(rename = "use")]
    pub use_percent: Option<u32>,
    pub performance_state: Option<u32>,
    pub clock_mhz: Option<u32>,
    pub throttled_by_power_percent: Option<u32>,
    pub throttled_by_heat_percent: Option<u32>,
}

/// Moments count from the start of the run.
#[derive(Serialize)]
pub struct DevicePeriod {
    pub start_ns: Nanos,
    pub end_ns: Nanos,
    #[serde(flatten)]
    pub reading: Reading,
}

#[derive(Serialize)]
pub struct Neighbour {
    pub pid: u32,
    pub name: Option<String>,
    pub kind: &'static str,
    pub start_ns: Nanos,
    pub end_ns: Nanos,
    #[serde(rename = "use")]
    pub use_percent: Option<u32>,
}

fn whole(value: Option<f64>, scale: f64) -> Option<u32> {
    value.map(|value| (value * scale).round() as u32)
}

fn reading(get: impl Fn(fn(&Period) -> Option<f64>) -> Option<f64>) -> Reading {
    Reading {
        use_percent: whole(get(|it| it.busy), 100.0),
        performance_state: whole(get(|it| it.performance_state), 1.0),
        clock_mhz: whole(get(|it| it.clock_mhz), 1.0),
        throttled_by_power_percent: whole(get(|it| it.held_by_power), 100.0),
        throttled_by_heat_percent: whole(get(|it| it.held_by_heat), 100.0),
    }
}

fn monitored(trace: &Trace, device: &cuwhy_format::definition::Device) -> Option<Device> {
    let (gpu, start) = (trace.gpu(device)?, trace.life()?.start);
    let spans = trace.users_of(device).map(|it| it.active_span());
    let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
    let neighbour = |it: crate::trace::machine::Neighbour| Neighbour {
        use_percent: whole(gpu.mean(&span, |period| period.share(it.pid)), 100.0),
        pid: it.pid,
        name: it.name,
        kind: if it.is_graphics { "graphics" } else { "compute" },
        start_ns: it.seen.start - start,
        end_ns: it.seen.end - start,
    };
    let period = |it: &Period| DevicePeriod {
        start_ns: it.start_unix_ns - start,
        end_ns: it.end_unix_ns - start,
        reading: reading(|part| part(it)),
    };
    Some(Device {
        reading: reading(|part| gpu.mean(&span, part)),
        max_clock_mhz: gpu.max_clock_mhz,
        link: gpu.link(&span),
        max_link: gpu.widest_link,
        neighbours: Some(trace.neighbours(device)?.into_iter().map(neighbour).collect()),
        periods: Some(gpu.periods.iter().map(period).collect()),
        ..Device::default()
    })
}

/// The devices that were given work.
pub fn devices(trace: &Trace) -> Vec<Device> {
    let all = trace
        .processes
        .iter()
        .flat_map(|process| process.devices.iter().map(|it| (it, &process.info.os)));
    let distinct: BTreeMap<_, _> = all.map(|(it, os)| ((&it.name, it.uuid), (it, os))).collect();
    let describe = |(device, os): (&cuwhy_format::definition::Device, &String)| Device {
        name: device.name.clone(),
        uuid: model::uuid(device).filter(|_| !trace.is_redacted),
        compute_capability: device
            .compute_capability
            .map(|(major, minor)| format!("{major}.{minor}")),
        multiprocessors: device.limits.map(|it| it.multiprocessors),
        driver_model: Some(match device.is_wddm {
            true => "wddm",
            false if os.starts_with("Windows") => "tcc",
            false => "linux",
        }),
        ..monitored(trace, device).unwrap_or_default()
    };
    distinct.into_values().map(describe).collect()
}
