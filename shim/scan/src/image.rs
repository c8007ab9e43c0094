//! Reads what a module's image says of itself: a fatbin, a cubin or PTX. NVIDIA does not document
//! the first two, so whatever is not recognised stays unknown.

use cuwhy_format::definition::Code;
use memchr::memmem;
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

/// nvcc's wrapper around a fatbin. Its second word is the fatbin's address.
pub const WRAPPER: [u8; 4] = 0x4662_43b1u32.to_le_bytes();
pub const FATBIN: [u8; 4] = 0xba55_ed50u32.to_le_bytes();
pub const ELF: [u8; 4] = *b"\x7fELF";
pub const FATBIN_HEADER_BYTES: usize = 16;
pub const ELF_HEADER_BYTES: usize = size_of::<FileHeader64<LE>>();

const PTX_ENTRY: u64 = 1;
const MACHINE_ENTRY: u64 = 2;
const DEBUG_FLAG: u64 = 0x2;
const SMALLEST_ENTRY: u64 = 48;
const MOST_ENTRIES: usize = 256;
/// PTX names its target before its first function.
const PTX_HEADER_BYTES: usize = 4096;

fn number<const BYTES: usize>(data: &[u8], offset: usize) -> Option<u64> {
    let mut word = [0; 8];
    word[..BYTES].copy_from_slice(data.get(offset..)?.get(..BYTES)?);
    Some(u64::from_le_bytes(word))
}

/// How much of a fatbin or a cubin `read` needs, from its header.
pub fn length(header: &[u8]) -> Option<usize> {
    let (start, rest) = match *header.first_chunk()? {
        FATBIN => (number::<2>(header, 6)?, number::<8>(header, 8)?),
        _ => {
            let header = FileHeader64::<LE>::parse(header).ok()?;
            let sections = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
            (header.e_shoff(LE), sections)
        }
    };
    Some(u32::try_from(start.checked_add(rest)?).ok()? as usize)
}

pub fn read(image: &[u8]) -> Option<Code> {
    match *image.first_chunk()? {
        FATBIN => fatbin(image),
        ELF => cubin(image),
        _ => ptx(&image[..image.len().min(PTX_HEADER_BYTES)]),
    }
}

fn fatbin(image: &[u8]) -> Option<Code> {
    let mut rest = image.get(number::<2>(image, 6)? as usize..)?;
    let entries = std::iter::from_fn(|| {
        let header = number::<4>(rest, 4).filter(|bytes| *bytes >= SMALLEST_ENTRY)?;
        let (header, after) = rest.split_at_checked(header as usize)?;
        let payload;
        (payload, rest) = after.split_at_checked(number::<8>(header, 8)?.try_into().ok()?)?;
        Some((header, payload))
    });
    let mut code = Code::default();
    for (header, payload) in entries.take(MOST_ENTRIES) {
        let architecture = number::<4>(header, 28)? as u32;
        match number::<2>(header, 0)? {
            MACHINE_ENTRY => {
                code.machine.push(architecture);
                code.toolkit = code.toolkit.or_else(|| cubin(payload)?.toolkit);
            }
            PTX_ENTRY => {
                code.ptx = Some(code.ptx.unwrap_or(u32::MAX).min(architecture));
                let version = (number::<2>(header, 26)? as u32, number::<2>(header, 24)? as u32);
                code.toolkit = code.toolkit.or(toolkit_of_ptx(version));
            }
            _ => continue,
        }
        code.is_debug |= number::<8>(header, 40)? & DEBUG_FLAG != 0;
    }
    Some(code).filter(|code| code.ptx.is_some() || !code.machine.is_empty())
}

/// nvcc writes its toolkit's newest PTX. 12.5 and 12.6 share a version.
fn toolkit_of_ptx(version: (u32, u32)) -> Option<(u32, u32)> {
    match version {
        (7, minor) | (8, minor @ 0..=4) | (9, minor) => Some((version.0 + 4, minor)),
        (8, minor @ (7 | 8)) => Some((12, minor + 1)),
        _ => None,
    }
}

fn cubin(image: &[u8]) -> Option<Code> {
    let sections = FileHeader64::<LE>::parse(image).ok()?.sections(LE, image).ok()?;
    let section = |name: &[u8]| sections.section_by_name(LE, name).map(|(_, section)| section);
    let note = section(b".note.nv.tkinfo").and_then(|note| note.data(LE, image).ok());
    // Line tables bring a `.debug_info` too, in some compilers. Registers' places need `-G`.
    let is_debug = section(b".debug_info").and(section(b".nv_debug_info_reg_sass")).is_some();
    Some(Code { is_debug, toolkit: note.and_then(release), ..Code::default() })
}

fn ptx(header: &[u8]) -> Option<Code> {
    let target = line_after(header, b".target sm_")?;
    Some(Code {
        // A `debug` target only asks for source lines, which Triton always does.
        is_debug: false,
        machine: Vec::new(),
        ptx: Some(target.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?),
        toolkit: release(header),
    })
}

fn line_after<'a>(text: &'a [u8], start: &[u8]) -> Option<&'a str> {
    let rest = &text[memmem::find(text, start)? + start.len()..];
    str::from_utf8(rest.split(|byte| b"\0\n".contains(byte)).next()?).ok()
}

/// From "Cuda compilation tools, release 13.0, V13.0.88".
fn release(text: &[u8]) -> Option<(u32, u32)> {
    let (major, minor) =
        line_after(text, b"tools, release ")?.split(',').next()?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
