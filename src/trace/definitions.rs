//! One process's names and facts, and looking them up by number.

use super::blocks::Blocks;
use super::model::{Frame, Stack, StackFrames, Target};
use super::redact;
use anyhow::Result;
use cuwhy_format::api::{FunctionId, Kind};
use cuwhy_format::definition::{
    self, Build, Definition, Device, Failure, Function, Gap, Launch, Module, Queue,
};
use cuwhy_format::layout::BlockKind;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// More than the shim ever records, so that a damaged stack stays cheap.
const MOST_FRAMES: usize = 128;

#[derive(Default)]
pub struct Definitions {
    pub process: definition::Process,
    pub driver_version: Option<u32>,
    pub simulated: bool,
    pub devices: Vec<Device>,
    pub settings: BTreeMap<String, String>,
    pub libraries: Vec<String>,
    pub gaps: Vec<Gap>,
    pub functions: FxHashMap<FunctionId, Arc<Function>>,
    pub queues: FxHashMap<u16, Queue>,
    pub launches: FxHashMap<u32, Launch>,
    pub failures: HashMap<u32, Failure>,
    pub kernels: HashMap<u32, Arc<str>>,
    pub builds: HashMap<u32, Arc<Build>>,
    pub graphs: HashMap<u32, Vec<(u32, u32)>>,
    pub labels: HashMap<u32, Arc<str>>,
    pub runtime_versions: Vec<u32>,
    pub profile_switches: Vec<(u64, bool)>,
    /// Whether any site has a line of Python.
    pub has_python: bool,
    modules: HashMap<u32, Arc<Module>>,
    sites: HashMap<u32, Stack>,
    pub damaged: u64,
}

impl Definitions {
    pub fn read(blocks: &mut Blocks, is_redacted: bool) -> Result<Self> {
        let mut names = Self::default();
        let listed = blocks.list()?.into_iter();
        for (offset, kind) in listed.filter(|(_, kind)| *kind == BlockKind::Definitions) {
            let Some(block) = blocks.read(offset, kind) else { continue };
            let used = block.body.len().min(block.header.used.get() as usize);
            for definition in Definition::decode_all(&block.body[..used]) {
                match definition {
                    Some(definition) if is_redacted => names.add(redact::definition(definition)),
                    Some(definition) => names.add(definition),
                    None => names.damaged += 1,
                }
            }
        }
        Ok(names)
    }

    fn add(&mut self, definition: Definition) {
        match definition {
            Definition::Process(process) => self.process = process,
            Definition::Function(id, function) => drop(self.functions.insert(id, function.into())),
            Definition::DriverVersion(version) => self.driver_version = Some(version),
            Definition::SimulatedDriver => self.simulated = true,
            Definition::Device(device) => self.devices.push(device),
            Definition::Setting(name, value) => drop(self.settings.insert(name, value)),
            Definition::Library(path) => self.libraries.push(path),
            Definition::Gap(gap) => self.gaps.push(gap),
            Definition::Module(id, module) => drop(self.modules.insert(id, module.into())),
            Definition::Site(id, frames, line) => {
                let resolve = |frame: &definition::Frame| {
                    Some(Frame {
                        module: self.modules.get(&frame.module)?.clone(),
                        offset: frame.offset,
                    })
                };
                let frames = frames.iter().take(MOST_FRAMES).filter_map(resolve).collect();
                self.has_python |= line.is_some();
                self.sites.insert(id, Arc::new(StackFrames { frames, line }));
            }
            Definition::Kernel(id, name) => drop(self.kernels.insert(id, name.into())),
            Definition::Queue(id, queue) => drop(self.queues.insert(id, queue)),
            Definition::Launch(id, launch) => drop(self.launches.insert(id, launch)),
            Definition::Failure(id, failure) => drop(self.failures.insert(id, failure)),
            Definition::Build(id, build) => drop(self.builds.insert(id, build.into())),
            Definition::Graph(id, nodes) => drop(self.graphs.insert(id, nodes)),
            Definition::Label(id, text) => drop(self.labels.insert(id, text.into())),
            Definition::RuntimeVersion(version) => self.runtime_versions.push(version),
            Definition::Profile(ticks, is_on) => self.profile_switches.push((ticks, is_on)),
        }
    }

    pub fn function(&self, id: FunctionId) -> Option<Arc<Function>> {
        self.functions.get(&id).cloned()
    }

    pub fn site(&self, id: u64) -> Option<Stack> {
        self.sites.get(&u32::try_from(id).ok()?).cloned()
    }

    /// If the launch is of a graph, the launches in it and how often each occurs.
    pub fn nodes(&self, launch: u32) -> &[(u32, u32)] {
        match self.launches.get(&launch).map(|launch| launch.target) {
            Some(definition::Target::Graph(graph)) => {
                self.graphs.get(&graph).map_or(&[], Vec::as_slice)
            }
            _ => &[],
        }
    }

    /// What a launch definition launched. One that is missing is "(other)".
    pub fn target(&self, launch: u32, function: FunctionId) -> Target {
        let is_graph = |function: &Arc<Function>| {
            function.kind == Kind::Launch(cuwhy_format::api::LaunchForm::Graph)
        };
        match self.launches.get(&launch).map(|launch| launch.target) {
            Some(definition::Target::Kernel(kernel)) => {
                Target::Kernel(self.kernels.get(&kernel).cloned())
            }
            Some(definition::Target::Graph(graph)) => Target::Graph(graph),
            None if self.functions.get(&function).is_some_and(is_graph) => Target::Graph(0),
            None => Target::Kernel(None),
        }
    }
}
