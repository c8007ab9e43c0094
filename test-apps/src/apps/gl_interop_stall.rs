//! Maps a shared buffer whose old contents the simulated driver has to fetch from OpenGL first.
//! The cure says that they may be discarded.

use crate::gpu::{Gpu, Result};
use cudarc::driver::sys::{self, CUgraphicsResource, CUresult};

const FRAMES: u32 = 100;
const WRITE_DISCARD: u32 = 2;

type Register = unsafe extern "C" fn(*mut CUgraphicsResource, u32, u32) -> CUresult;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    let (mut buffer, stream) = (std::ptr::null_mut(), gpu.stream.cu_stream());
    // SAFETY: it is the driver's function, which cudarc does not declare, and the pointer is valid.
    unsafe {
        let register = sys::culib().get::<Register>(b"cuGraphicsGLRegisterBuffer")?;
        register(&mut buffer, 1, if cured { WRITE_DISCARD } else { 0 }).result()?;
    }
    for _ in 0..FRAMES {
        // SAFETY: the buffer is registered, and is not mapped.
        unsafe { sys::cuGraphicsMapResources(1, &mut buffer, stream) }.result()?;
        gpu.frame(500)?;
        // SAFETY: it is mapped.
        unsafe { sys::cuGraphicsUnmapResources(1, &mut buffer, stream) }.result()?;
    }
    gpu.expect_counters(FRAMES)
}
