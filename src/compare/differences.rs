//! What differs in the two runs' hardware, versions and settings.

use super::Pair;
use crate::names::file_name;
use crate::names::joined;
use crate::report::Report;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Hardware,
    System,
    Driver,
    /// The runtime, the compiler and the libraries, which come together.
    Toolkit,
    Settings,
    Command,
}

#[derive(Serialize)]
pub struct Difference {
    pub part: Part,
    pub what: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// What one run did not observe is no difference. What it did not have is `Some(None)`.
fn facts(report: &Report) -> BTreeMap<(Part, String), Option<String>> {
    let (system, devices) = (&report.system, || report.devices.iter());
    let known = [
        (Part::Hardware, "GPU", joined(devices().filter_map(|it| it.name.clone()))),
        (Part::Hardware, "GPUs used", Some(report.devices.len().to_string())),
        (
            Part::Hardware,
            "PCIe link",
            joined(
                devices()
                    .filter_map(|it| it.max_link)
                    .map(|it| format!("{}.0 x{}", it.generation, it.lanes)),
            ),
        ),
        (Part::Hardware, "CPU", system.cpu.clone()),
        (Part::System, "system", system.os.clone()),
        (Part::Driver, "driver", system.driver_release.clone()),
        (Part::Driver, "driver's CUDA version", system.driver.clone()),
        (
            Part::Driver,
            "driver model",
            joined(devices().filter_map(|it| it.driver_model.map(Into::into))),
        ),
        (Part::Toolkit, "runtime", system.runtime.clone()),
        (
            Part::Toolkit,
            "compiler",
            joined(report.kernels.iter().filter_map(|it| it.facts.toolkit.clone())),
        ),
        (Part::Command, "arguments", report.command.get(1..).map(|words| words.join(" "))),
    ];
    let known = known.into_iter().map(|(part, what, value)| ((part, what.into()), value));
    let settings = system
        .settings
        .iter()
        .map(|(name, value)| ((Part::Settings, name.clone()), Some(value.clone())));
    let libraries = system.libraries.iter().filter_map(|path| {
        let (name, version) = file_name(path)
            .split_once(".so.")
            .or_else(|| file_name(path).strip_suffix(".dll")?.split_once("64_"))?;
        (name != "libcuda" && !name.starts_with("libnvidia-"))
            .then(|| ((Part::Toolkit, name.into()), Some(version.into())))
    });
    known.chain(settings).chain(libraries).collect()
}

pub(super) fn list(pair: &Pair) -> Vec<Difference> {
    let [before, after] = [pair.before, pair.after].map(facts);
    let compare = |key: &(Part, String)| {
        let [before, after] = [&before, &after].map(|facts| facts.get(key).cloned());
        let is_unobserved = [&before, &after].contains(&&Some(None));
        (before != after && !is_unobserved).then(|| Difference {
            part: key.0,
            what: key.1.clone(),
            before: before.flatten(),
            after: after.flatten(),
        })
    };
    before
        .keys()
        .chain(after.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(compare)
        .collect()
}

pub(super) fn are_several(differences: &[Difference]) -> bool {
    differences
        .iter()
        .map(|it| it.part)
        .filter(|part| *part != Part::Command)
        .collect::<BTreeSet<_>>()
        .len()
        > 1
}

pub(super) fn next_to_try(pair: &Pair) -> String {
    let differences = list(pair);
    let is_untimed = [pair.before, pair.after].iter().any(|report| report.gpu_idle_ns.is_none());
    match differences.iter().find(|it| it.part != Part::Command) {
        _ if is_untimed => "Record both again with the GPU's time (--gpu sampled).".into(),
        _ if are_several(&differences) => "Change one of the differences below at a time.".into(),
        Some(only) => {
            format!("Put the {} back as it was, and see whether the time follows.", only.what)
        }
        None => "Record both again on a quiet machine, with --gpu exact.".into(),
    }
}
