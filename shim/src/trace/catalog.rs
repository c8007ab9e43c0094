//! Numbers the kernels, queues, launches and failures, and defines each once. A table that is
//! full answers 0, which reads as "(other)".

use super::Trace;
use cuwhy_format::definition::{Build, Definition, Device, Failure, Launch, Queue, Target, text};
use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

const MOST_KERNELS: usize = 14 << 10;
const MOST_NAME_BYTES: usize = 4 << 20;
/// Past these, a kernel's new shapes share one launch, so that there is room for every kernel.
const MOST_SHAPES: usize = 10 << 10;
const MOST_BUILDS: usize = 3 << 10;
const MOST_GRAPHS: u32 = 2 << 10;
const MOST_QUEUES: usize = 3 << 10;
const MOST_FAILURES: usize = 1 << 10;

#[derive(Default)]
pub struct Catalog {
    kernels: Numbers,
    name_bytes: usize,
    launches: Numbers,
    queues: Numbers,
    failures: Numbers,
    graphs: FxHashMap<u64, u32>,
    graph_count: u32,
    /// The launches in each executable graph that has not been launched yet.
    graph_contents: FxHashMap<u64, Vec<(u32, u32)>>,
    builds: Numbers,
    devices: Vec<u32>,
}

/// Keeps a 64-bit digest of each key and not the key, which the trace holds already.
#[derive(Default)]
pub(super) struct Numbers(pub FxHashMap<u64, u32>);

pub(super) fn digest(key: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

impl Trace {
    /// The key's number in a table, defining it on first sight if the table has fewer than `most`.
    fn number(
        &mut self,
        table: fn(&mut Catalog) -> &mut Numbers,
        most: usize,
        key: &impl Hash,
        define: impl FnOnce(&mut Self, u32) -> Definition,
    ) -> Option<u32> {
        let digest = digest(key);
        let numbers = &table(&mut self.catalog).0;
        if let Some(number) = numbers.get(&digest) {
            return Some(*number);
        }
        let number = (numbers.len() < most).then_some(numbers.len() as u32 + 1)?;
        let definition = define(self, number);
        self.define(&definition)?;
        table(&mut self.catalog).0.insert(digest, number);
        Some(number)
    }

    pub fn kernel(&mut self, name: &[u8]) -> u32 {
        let most = if self.catalog.name_bytes < MOST_NAME_BYTES { MOST_KERNELS } else { 0 };
        let define = |trace: &mut Self, number| {
            trace.catalog.name_bytes += name.len();
            Definition::Kernel(number, text(name))
        };
        self.number(|catalog| &mut catalog.kernels, most, &name, define).unwrap_or(0)
    }

    pub fn graph(&mut self, handle: u64) -> u32 {
        let Catalog { graphs, graph_count, graph_contents, .. } = &mut self.catalog;
        if *graph_count < MOST_GRAPHS && !graphs.contains_key(&handle) {
            *graph_count += 1;
            graphs.insert(handle, *graph_count);
            let contents =
                graph_contents.remove(&handle).map(|it| Definition::Graph(*graph_count, it));
            contents.and_then(|contents| self.define(&contents));
        }
        self.catalog.graphs.get(&handle).copied().unwrap_or(0)
    }

    pub fn note_graph(&mut self, handle: u64, contents: Option<Vec<(u32, u32)>>) {
        let all = &mut self.catalog.graph_contents;
        match contents.filter(|_| all.len() < MOST_GRAPHS as usize) {
            Some(contents) => all.insert(handle, contents),
            None => all.remove(&handle),
        };
    }

    /// Kernels that are alike share a build, unless loading one took time. A module that is loaded
    /// again has the same builds, however long that takes.
    pub fn build(&mut self, kernel: u32, build: Build) -> Option<u32> {
        let is_slow = build.load_ticks > self.header.clock.ticks_per_second.get() / 1000;
        let build = Build { load_ticks: if is_slow { build.load_ticks } else { 0 }, ..build };
        let key = (is_slow.then_some(kernel), Build { load_ticks: 0, ..build.clone() });
        self.number(
            |catalog| &mut catalog.builds,
            MOST_BUILDS,
            &key,
            |_, number| Definition::Build(number, build),
        )
    }

    /// Its number, if it had been launched. Its handle may now go to another.
    pub fn forget_graph(&mut self, handle: u64) -> Option<u32> {
        self.catalog.graph_contents.remove(&handle);
        self.catalog.graphs.remove(&handle)
    }

    pub fn launch(&mut self, launch: Launch) -> u32 {
        let mut number = |launch: Launch, most| {
            let define = |_: &mut Self, number| Definition::Launch(number, launch);
            self.number(|catalog| &mut catalog.launches, most, &launch, define)
        };
        if matches!(launch.target, Target::Kernel(0) | Target::Graph(0)) {
            return 0;
        }
        number(launch, MOST_SHAPES)
            .or_else(|| number(Launch { shape: None, queue: 0, ..launch }, usize::MAX))
            .unwrap_or(0)
    }

    pub fn queue(&mut self, queue: Queue) -> u16 {
        let define = |_: &mut Self, number| Definition::Queue(number as u16, queue);
        self.number(|catalog| &mut catalog.queues, MOST_QUEUES, &queue, define).unwrap_or(0) as u16
    }

    pub fn failure(
        &mut self,
        key: &impl Hash,
        describe: impl FnOnce(&mut Self) -> Failure,
    ) -> Option<u32> {
        let define = |trace: &mut Self, number| Definition::Failure(number, describe(trace));
        self.number(|catalog| &mut catalog.failures, MOST_FAILURES, key, define)
    }

    pub fn knows_device(&self, ordinal: u32) -> bool {
        self.catalog.devices.contains(&ordinal)
    }

    pub fn add_device(&mut self, device: Device) -> Option<()> {
        (!self.knows_device(device.ordinal)).then(|| self.catalog.devices.push(device.ordinal))?;
        self.define(&Definition::Device(device))
    }
}
