//! Words for what a call was about: the size of an FFT plan, or the usage hint of a shared buffer.

use super::frame::Frame;
use crate::{cold, gl};
use cuwhy_format::api::PlanForm;
use cuwhy_format::definition::text;

const LONGEST_PHASE_NAME: usize = 200;

/// The bytes that tell a range's name apart. Each number becomes `#`, so that "step 1" and "step 2"
/// are one phase; digits inside a word, as in "conv2d", stay.
pub fn phase_bytes(name: &[u8]) -> impl Iterator<Item = u8> {
    let words = name[..name.len().min(LONGEST_PHASE_NAME)]
        .chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
    words.flat_map(|word| if word.iter().all(u8::is_ascii_digit) { b"#" } else { word }).copied()
}

pub fn phase_name(name: &[u8]) -> String {
    text(&phase_bytes(name).collect::<Vec<_>>())
}

/// # Safety
/// The frame must be that of a call of this form, which has succeeded.
pub unsafe fn plan(frame: &Frame, form: PlanForm) -> Option<u32> {
    let argument = |position: usize| frame.register(position) as u32 as i64;
    // SAFETY: as the caller promises. The positions are those in `cufft.h` and `cufftXt.h`.
    let (sizes, kind, batch) = unsafe {
        let on_stack = |position| frame.argument(position) as u32 as i64;
        let listed = |index: usize| match form {
            _ if index as i64 >= argument(1) => 0,
            PlanForm::Many => (frame.register(2) as *const i32).add(index).read().into(),
            _ => (frame.register(2) as *const i64).add(index).read(),
        };
        match form {
            PlanForm::Line => ([argument(1), 0, 0], argument(2), argument(3)),
            PlanForm::Plane => ([argument(1), argument(2), 0], argument(3), 1),
            PlanForm::Volume => ([1, 2, 3].map(argument), argument(4), 1),
            PlanForm::Many | PlanForm::Many64 => ([0, 1, 2].map(listed), on_stack(9), on_stack(10)),
            PlanForm::Extended => ([0, 1, 2].map(listed), 0, on_stack(11)),
        }
    };
    let kind = match kind {
        0x29 => " C2C",
        0x2a => " R2C",
        0x2c => " C2R",
        0x69 => " Z2Z",
        0x6a => " D2Z",
        0x6c => " Z2D",
        _ => "",
    };
    cold::with(|shared| {
        let sizes: Vec<_> = sizes.iter().filter(|size| **size != 0).map(i64::to_string).collect();
        let batch = if batch > 1 { format!(" in batches of {batch}") } else { String::new() };
        Some(shared.label(format!("{}{kind}{batch}", sizes.join("x"))))
    })
}

/// The driver must have just registered the buffer.
pub fn buffer(name: u32) -> Option<u32> {
    let (usage, bytes) = gl::describe_buffer(name)?;
    cold::with(|shared| Some(shared.label(format!("{usage}, {bytes} bytes"))))
}
