//! Lists the kernels of a graph that has just been instantiated.

use super::arguments::Launched;
use super::decoder::Decoder;
use crate::cold;
use crate::driver::{self, LEGACY_STREAM, raw};
use cuwhy_format::api::LaunchForm;
use cuwhy_format::api::status::SUCCESS;
use cuwhy_format::definition::Shape;
use std::collections::BTreeMap;

const KERNEL_NODE: u32 = 0;
const CHILD_GRAPH_NODE: u32 = 4;
const CONDITIONAL_NODE: u32 = 13;
const MOST_NODES: usize = 64 << 10;
/// So that the list fits in one definition.
const MOST_LAUNCHES: usize = 3 << 10;
const DEEPEST: usize = 8;

/// `CUDA_KERNEL_NODE_PARAMS_v2`. The first version ends before `kernel`.
#[derive(Default)]
#[repr(C)]
pub struct KernelNode {
    function: u64,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    _parameters: [usize; 2],
    kernel: u64,
    _context: u64,
}

/// The graph must be one that the driver has just accepted.
pub fn list(decoder: &mut Decoder, executable: u64, graph: u64) -> Option<()> {
    let mut launches = cold::with(|_| Some(Vec::with_capacity(MOST_NODES)))?;
    let is_whole = visit(decoder, graph, DEEPEST, &mut launches).is_some();
    cold::with_trace(|trace| {
        let mut counts = BTreeMap::<u32, u32>::new();
        launches.into_iter().for_each(|launch| *counts.entry(launch).or_default() += 1);
        let counts =
            (is_whole && counts.len() <= MOST_LAUNCHES).then(|| counts.into_iter().collect());
        trace.note_graph(executable, counts);
        Some(())
    })
}

fn visit(decoder: &mut Decoder, graph: u64, depth: usize, launches: &mut Vec<u32>) -> Option<()> {
    let mut count = 0;
    let get = |nodes, count| {
        // SAFETY: the graph is valid, and there is room for `count` nodes or none are asked for.
        (unsafe { raw::cuGraphGetNodes(graph, nodes, count) }? == SUCCESS).then_some(())
    };
    get(std::ptr::null_mut(), &raw mut count).filter(|()| count <= MOST_NODES)?;
    let mut nodes = cold::with(|_| Some(vec![0; count]))?;
    let listed = (count == 0).then_some(()).or_else(|| get(nodes.as_mut_ptr(), &raw mut count));
    let result = listed.and_then(|()| {
        nodes.iter().try_for_each(|node| visit_node(decoder, *node, depth, launches))
    });
    cold::with(|_| {
        drop(nodes);
        result
    })
}

fn visit_node(
    decoder: &mut Decoder,
    node: u64,
    depth: usize,
    launches: &mut Vec<u32>,
) -> Option<()> {
    // SAFETY: the driver has given out the node, and each pointer is valid for what it writes.
    unsafe {
        match driver::ask(|kind| raw::cuGraphNodeGetType(node, kind))? {
            KERNEL_NODE => {
                let KernelNode { function, grid, block, dynamic_shared_bytes, kernel, .. } =
                    driver::ask(|found| {
                        raw::cuGraphKernelNodeGetParams_v2(node, found)
                            .or_else(|| raw::cuGraphKernelNodeGetParams(node, found))
                    })?;
                let handle = if function == 0 { kernel } else { function };
                decoder.note_node(handle, function == 0);
                let launched = Launched {
                    handle,
                    shape: Shape { grid, block, dynamic_shared_bytes },
                    stream: LEGACY_STREAM,
                };
                (launches.len() < MOST_NODES)
                    .then(|| launches.push(decoder.launch(launched, LaunchForm::Plain).0))
            }
            CHILD_GRAPH_NODE => {
                let child = driver::ask(|child| raw::cuGraphChildGraphNodeGetGraph(node, child))?;
                visit(decoder, child, depth.checked_sub(1)?, launches)
            }
            CONDITIONAL_NODE => None,
            _ => Some(()),
        }
    }
}
