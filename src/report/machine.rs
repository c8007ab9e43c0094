//! The software and hardware that the program ran on.

use crate::trace::model::Process;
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
    pub runtime: Option<String>,
    pub libraries: BTreeSet<String>,
    pub settings: BTreeMap<String, String>,
}

pub fn system(processes: &[Process]) -> System {
    let first = processes.first().map(|process| &process.info);
    let driver = processes.iter().find_map(|process| process.driver_version);
    System {
        os: first.map(|info| info.os.clone()),
        cpu: first.and_then(|info| info.cpu.clone()),
        cuwhy: first.map_or(env!("CARGO_PKG_VERSION").into(), |info| info.shim_version.clone()),
        driver: driver.map(|version| format!("{}.{}", version / 1000, version % 1000 / 10)),
        runtime: None,
        libraries: processes.iter().flat_map(|process| process.libraries.clone()).collect(),
        settings: processes.iter().rev().flat_map(|process| process.settings.clone()).collect(),
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Device {
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub compute_capability: Option<String>,
    pub driver_model: Option<String>,
    #[serde(rename = "use")]
    pub use_percent: Option<u32>,
    pub performance_state: Option<u32>,
}

fn uuid(bytes: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

/// The devices that were given work.
pub fn devices(processes: &[Process]) -> Vec<Device> {
    let all = processes.iter().flat_map(|process| &process.devices).map(|device| Device {
        name: device.name.clone(),
        uuid: device.uuid.map(uuid),
        compute_capability: device
            .compute_capability
            .map(|(major, minor)| format!("{major}.{minor}")),
        driver_model: None,
        use_percent: None,
        performance_state: None,
    });
    all.collect::<BTreeSet<_>>().into_iter().collect()
}
