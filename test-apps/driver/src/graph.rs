//! Stream capture, and the graphs that it makes.

use crate::launch::Work;
use crate::state::{self, Handle};
use crate::status::*;
use crate::stream::{Capture, PER_THREAD};

pub type Graph = Vec<Work>;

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
        put(executable, state.executables.add(work))
    }

    fn cuGraphLaunch(executable: Handle, stream: Handle) {
        let mut state = state::in_context()?;
        state.executables.get(executable)?.clone().into_iter().try_for_each(|work| state.submit(stream, work))
    }

    fn cuGraphDestroy(graph: Handle) { state::in_context()?.graphs.remove(graph).map(drop) }
    fn cuGraphExecDestroy(executable: Handle) { state::in_context()?.executables.remove(executable).map(drop) }
}
