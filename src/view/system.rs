//! The versions and hardware that a forum or a bug tracker asks for first.

use super::screen::Screen;
use super::words::NOT_OBSERVED;
use crate::names::{file_name, joined};
use crate::report::{Device, Report};
use std::collections::BTreeMap;

fn gpu(device: &Device) -> String {
    let parts = [
        device.name.clone(),
        device.compute_capability.as_ref().map(|it| format!("compute capability {it}")),
        device.driver_model.filter(|it| *it != "linux").map(str::to_uppercase),
        device.link.map(|it| format!("PCIe {} x{}", it.generation, it.lanes)),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

pub fn rows(report: &Report) -> [(&'static str, Option<String>); 11] {
    let system = &report.system;
    let mut gpus: BTreeMap<_, usize> = BTreeMap::new();
    report.devices.iter().for_each(|device| *gpus.entry(gpu(device)).or_default() += 1);
    let several = |(gpu, count)| if count > 1 { format!("{count} x {gpu}") } else { gpu };
    let facts = || report.kernels.iter().map(|kernel| &kernel.facts);
    let settings = system.settings.iter().map(|(name, value)| format!("{name}={value}"));
    [
        ("GPU", joined(gpus.into_iter().map(several))),
        ("Driver", system.driver_release.clone()),
        ("Driver's CUDA version", system.driver.clone()),
        ("CUDA runtime", system.runtime.clone()),
        ("Kernels built by toolkit", joined(facts().filter_map(|it| it.toolkit.clone()))),
        ("Kernels built for", joined(facts().flat_map(|it| it.built_for.clone()).flatten())),
        ("Libraries", joined(system.libraries.iter().map(|it| file_name(it).into()))),
        ("Settings", joined(settings).or(system.os.as_ref().map(|_| "none".into()))),
        ("OS", system.os.clone()),
        ("CPU", system.cpu.clone()),
        ("cuwhy", Some(system.cuwhy.clone())),
    ]
}

pub fn show(screen: &mut Screen, report: &Report) {
    let row =
        |(what, value): (&str, Option<String>)| [what.into(), value.unwrap_or(NOT_OBSERVED.into())];
    screen.list(["System", ""], rows(report).into_iter().map(row));
}
