//! Stream capture, and the graphs that it makes.

use crate::launch::{Node, Work};
use crate::state::{self, Handle};
use crate::status::*;
use crate::stream::{Capture, PER_THREAD, take};

pub type Graph = Vec<Work>;

const INSTANTIATE_NS_PER_NODE: u64 = 2000;
/// A node's handle is its graph's, with its index plus one from this bit up.
const NODE_SHIFT: u32 = 40;

exports! {
    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) {
        (stream >= PER_THREAD).then_some(()).ok_or(CAPTURE_UNSUPPORTED)?;
        let capture = Capture { work: Vec::new(), is_global: mode == 0, is_broken: false };
        state::in_context()?.stream(stream).map(|stream| stream.capture = Some(capture))
    }

    fn cuStreamEndCapture(stream: Handle, graph: *mut Handle) {
        let mut state = state::in_context()?;
        let capture = state.stream(stream)?.capture.take().ok_or(ILLEGAL_STATE)?;
        (!capture.is_broken).then_some(()).ok_or(CAPTURE_INVALIDATED)?;
        put(graph, state.graphs.add(capture.work))
    }

    fn cuStreamIsCapturing(stream: Handle, status: *mut u32) {
        let mut state = state::in_context()?;
        let capture = state.stream(stream)?.capture.as_ref();
        put(status, capture.map_or(0, |capture| 1 + u32::from(capture.is_broken)))
    }

    fn cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, _: u64) {
        let mut state = state::in_context()?;
        let work = state.graphs.get(graph)?.clone();
        take(work.len() as u64 * INSTANTIATE_NS_PER_NODE);
        put(executable, state.executables.add(work))
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        let mut state = state::in_context()?;
        state.executables.get(executable)?.clone().into_iter().try_for_each(|work| state.submit(stream, work))
    }

    fn cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: *mut usize) {
        let length = state::in_context()?.graphs.get(graph)?.len();
        let room = if nodes.is_null() { 0 } else { *count.as_ref().ok_or(INVALID_VALUE)? };
        (0..room.min(length)).try_for_each(|index| put(nodes.add(index), graph | (index as u64 + 1) << NODE_SHIFT))?;
        put(count, length)
    }

    fn cuGraphNodeGetType(_: Handle, kind: *mut u32) { put(kind, 0) }

    fn cuGraphKernelNodeGetParams(node: Handle, parameters: *mut Node) {
        let mut state = state::in_context()?;
        let graph = state.graphs.get(node & ((1 << NODE_SHIFT) - 1))?;
        put(parameters, graph.get(((node >> NODE_SHIFT) as usize).wrapping_sub(1)).ok_or(INVALID_VALUE)?.node)
    }

    fn cuGraphDestroy(graph: Handle) { state::in_context()?.graphs.remove(graph).map(drop) }
    fn cuGraphExecDestroy(executable: Handle) { state::in_context()?.executables.remove(executable).map(drop) }
}
