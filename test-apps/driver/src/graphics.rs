//! Buffers that are shared with an OpenGL which is not there.

use crate::state::{self, Handle};
use crate::status::*;
use crate::stream::take;

const WRITE_DISCARD: u32 = 2;
/// Fetching a buffer's contents from the host, as old drivers did for some usage hints.
const FETCH_NS: u64 = 3_000_000;
const KEEPS_CONTENTS: Handle = 0x7001;
const DISCARDS_CONTENTS: Handle = 0x7002;

exports! {
    fn cuGraphicsGLRegisterBuffer(resource: *mut Handle, _: u32, flags: u32) {
        drop(state::in_context()?);
        put(resource, if flags == WRITE_DISCARD { DISCARDS_CONTENTS } else { KEEPS_CONTENTS })
    }

    fn cuGraphicsMapResources(_: u32, resources: *const Handle, _: Handle) {
        take(if *resources.as_ref().ok_or(INVALID_VALUE)? == KEEPS_CONTENTS { FETCH_NS } else { 0 });
        Ok(())
    }

    fn cuGraphicsUnmapResources(_: u32, _: *const Handle, _: Handle) { Ok(()) }
}
