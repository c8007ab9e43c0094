//! Uploads a table a row at a time. The cure uploads it whole.

use crate::gpu::{Gpu, Result};

const FRAMES: u32 = 50;
const ROW_BYTES: usize = 48;
const ROWS: usize = 1000;

pub fn run(cured: bool) -> Result {
    let gpu = Gpu::open()?;
    let table: Vec<u8> = (0..ROWS * ROW_BYTES).map(|index| index as u8).collect();
    let mut on_gpu = gpu.stream.alloc_zeros::<u8>(table.len())?;
    let piece = if cured { table.len() } else { ROW_BYTES };
    for _ in 0..FRAMES {
        for start in (0..table.len()).step_by(piece) {
            gpu.stream.memcpy_htod(
                &table[start..][..piece],
                &mut on_gpu.slice_mut(start..start + piece),
            )?;
        }
        gpu.frame(500)?;
    }
    let back = gpu.stream.clone_dtoh(&on_gpu)?;
    gpu.expect_counters(FRAMES)?;
    (back == table).then_some(()).ok_or("the table came back changed".into())
}
