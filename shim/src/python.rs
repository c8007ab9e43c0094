//! The calling thread's line of Python.
//!
//! A framework lets go of the GIL around its work, and CPython's functions for frames allocate, so
//! the frames are read directly. They are this thread's own, and it is inside a call from the
//! innermost, so none of them can change until Python ends and frees a daemon thread's. A version that is not listed here is left alone.

use crate::loader;
use cuwhy_format::definition::{Line, MOST_TEXT_BYTES};
use std::mem::transmute;

const MOST_FRAMES: usize = 512;
const LONGEST_NAME: usize = MOST_TEXT_BYTES / 16;
/// Code that is installed, built in or generated is not the user's.
const PLUMBING: [&str; 7] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3.",
    "/lib64/python3.",
    "/Lib/",
    "/torchinductor_",
    "/.triton/",
];

/// Offsets in bytes, from CPython's headers for 64-bit builds with the GIL.
struct Layout {
    minor: u32,
    /// Pointers to follow from the thread's state to its innermost frame.
    innermost: &'static [usize],
    previous: usize,
    code: usize,
    instruction: usize,
    /// Where a frame's owner is kept, and the first owner whose frames are not Python's.
    owner: Option<(usize, u8)>,
    /// Where a code object's instructions start, if a frame points to one and does not count.
    instructions: Option<usize>,
    /// The function's name follows it.
    file: usize,
    /// Where the characters start in an ASCII string and in any other.
    characters: [usize; 2],
}

#[rustfmt::skip]
const LAYOUTS: [Layout; 5] = [
    Layout { minor: 10, innermost: &[24], previous: 24, code: 32, instruction: 96, owner: None, instructions: None, file: 104, characters: [48, 72] },
    Layout { minor: 11, innermost: &[56, 8], previous: 48, code: 32, instruction: 56, owner: None, instructions: Some(184), file: 112, characters: [48, 72] },
    Layout { minor: 12, innermost: &[56, 0], previous: 8, code: 0, instruction: 56, owner: Some((70, 3)), instructions: Some(192), file: 112, characters: [40, 56] },
    Layout { minor: 13, innermost: &[72], previous: 8, code: 0, instruction: 56, owner: Some((70, 3)), instructions: Some(200), file: 112, characters: [40, 56] },
    Layout { minor: 14, innermost: &[72], previous: 8, code: 0, instruction: 56, owner: Some((74, 3)), instructions: Some(208), file: 112, characters: [40, 56] },
];

pub struct Python {
    layout: &'static Layout,
    this_thread: unsafe extern "C" fn() -> usize,
    line_at: unsafe extern "C" fn(usize, i32) -> i32,
    is_ending: unsafe extern "C" fn() -> i32,
    code_type: usize,
}

/// # Safety
/// A `T` must be there.
unsafe fn field<T>(object: usize, offset: usize) -> T {
    // SAFETY: as the caller promises.
    unsafe { std::ptr::with_exposed_provenance::<T>(object + offset).read() }
}

impl Python {
    /// `Ok(None)` if the process holds no Python.
    pub fn find() -> Result<Option<Self>, &'static str> {
        const UNKNOWN: &str = "this build of Python is not known, so its sites are native ones";
        let [
            Some(this_thread),
            Some(line_at),
            Some(code_type),
            ending,
            ending_before_3_13,
            version,
            since_3_10,
            odd @ ..,
        ] = loader::python_symbols([
            "PyGILState_GetThisThreadState",
            "PyCode_Addr2Line",
            "PyCode_Type",
            "Py_IsFinalizing",
            "_Py_IsFinalizing",
            "Py_Version",
            "Py_NewRef",
            // Only a free-threaded build has the first, and one that traces references the second.
            "_Py_DecRefShared",
            "PyModule_Create2TraceRefs",
        ])
        else {
            return Ok(None);
        };
        // SAFETY: `Py_Version` is an unsigned long, whose low half comes first.
        let version = version.map(|version| unsafe { field::<u32>(version, 0) });
        let is_final = version.is_none_or(|version| version >> 4 & 0xf >= 0xc);
        let version = version.map(|version| version >> 16).or(since_3_10.map(|_| 0x30a));
        let layout = LAYOUTS.iter().find(|layout| version == Some(0x300 + layout.minor));
        let layout = layout.filter(|_| is_final && odd == [None; 2]).ok_or(UNKNOWN)?;
        let is_ending = ending.or(ending_before_3_13).ok_or(UNKNOWN)?;
        type ThisThread = unsafe extern "C" fn() -> usize;
        type LineAt = unsafe extern "C" fn(usize, i32) -> i32;
        type IsEnding = unsafe extern "C" fn() -> i32;
        // SAFETY: these are the functions of those names.
        Ok(Some(unsafe {
            Self {
                layout,
                this_thread: transmute::<usize, ThisThread>(this_thread),
                line_at: transmute::<usize, LineAt>(line_at),
                is_ending: transmute::<usize, IsEnding>(is_ending),
                code_type,
            }
        }))
    }

    /// The innermost line of the user's own code, or else the innermost of all.
    ///
    /// # Safety
    /// Python must still be loaded, and no signal handler may have interrupted the thread.
    pub unsafe fn line(&self) -> Option<Line> {
        let layout = self.layout;
        // SAFETY: each offset is that of a field in this version, and each object is alive.
        unsafe {
            let follow = |object, offset| {
                ((self.is_ending)() == 0)
                    .then(|| field::<usize>(object, offset))
                    .filter(|it| *it != 0)
            };
            let state = Some((self.this_thread)()).filter(|state| *state != 0)?;
            let innermost = layout.innermost.iter().try_fold(state, |at, step| follow(at, *step));
            let frames = std::iter::successors(innermost, |frame| follow(*frame, layout.previous));
            let frames = frames.take(MOST_FRAMES).take_while(|_| (self.is_ending)() == 0);
            let mut lines = frames.filter_map(|frame| {
                layout
                    .owner
                    .is_none_or(|(at, first)| field::<u8>(frame, at) < first)
                    .then_some(())?;
                // From 3.14 the low bits are a tag.
                let code = Some(field::<usize>(frame, layout.code) & !3).filter(|it| *it != 0)?;
                (field::<usize>(code, 8) == self.code_type).then_some(())?;
                Some((frame, code, self.text(follow(code, layout.file)?)?))
            });
            let is_users = |(.., file): &(usize, usize, String)| {
                let file = file.replace('\\', "/");
                let is_typed = ["<string>", "<stdin>"].contains(&file.as_str());
                is_typed || !file.starts_with('<') && !PLUMBING.iter().any(|it| file.contains(it))
            };
            let first = lines.next()?;
            let (frame, code, file) =
                if is_users(&first) { first } else { lines.find(is_users).unwrap_or(first) };
            let offset = match layout.instructions {
                Some(start) => {
                    field::<usize>(frame, layout.instruction).wrapping_sub(code + start) as i32
                }
                None => field::<i32>(frame, layout.instruction).wrapping_mul(2),
            };
            let line = (self.line_at)(code, offset).try_into().ok();
            Some(Line { function: self.text(follow(code, layout.file + 8)?)?, file, line })
        }
    }

    /// # Safety
    /// It must be a `str`.
    unsafe fn text(&self, string: usize) -> Option<String> {
        // SAFETY: as the caller promises. A compact string's characters follow its header.
        unsafe {
            let (length, state) = (field::<usize>(string, 16), field::<u32>(string, 32));
            let (width, is_compact, is_ascii) =
                (state >> 2 & 7, state & 0x20 != 0, state & 0x40 != 0);
            let start = self.layout.characters[usize::from(!is_ascii)];
            let character = |index: usize| match width {
                1 => field::<u8>(string, start + index).into(),
                2 => field::<u16>(string, start + 2 * index).into(),
                _ => field::<u32>(string, start + 4 * index),
            };
            let characters = (0..length.min(LONGEST_NAME)).map(character).map(char::from_u32);
            is_compact
                .then(|| characters.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
        }
    }
}
