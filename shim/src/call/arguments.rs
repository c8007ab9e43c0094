//! Reads the driver's arguments, laid out as `cuda.h` declares them. Pointers are followed only
//! once the driver has accepted them.

use super::frame::Frame;
use crate::driver;
use cuwhy_format::api::{Direction, LaunchForm, Size, Variant};
use cuwhy_format::definition::Shape;
use cuwhy_format::event::{Detail, LARGE_BYTES};

const PROGRAMMATIC_ATTRIBUTES: [u32; 2] = [6, 7];
const MEMORY_TYPE_PAGEABLE: u32 = 0;
const MEMORY_TYPE_HOST: u32 = 1;
const MEMORY_TYPE_UNIFIED: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Launched {
    /// A `CUfunction`, a `CUkernel` or a `CUgraphExec`.
    pub handle: u64,
    pub shape: Shape,
    pub stream: u64,
}

impl Launched {
    /// For work whose arguments give no block.
    #[inline(always)]
    pub fn on_grid(handle: u64, grid: [u32; 3], stream: u64) -> Self {
        Config { grid, block: [0; 3], shared_bytes: 0, stream }.of(handle)
    }
}

/// The start of `CUlaunchConfig`, and the middle of `CUDA_LAUNCH_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct LaunchParams {
    function: u64,
    config: Config,
    _parameters: usize,
}

impl Config {
    #[inline(always)]
    fn of(self, handle: u64) -> Launched {
        let shape =
            Shape { grid: self.grid, block: self.block, dynamic_shared_bytes: self.shared_bytes };
        Launched { handle, shape, stream: self.stream }
    }
}

/// # Safety
/// The frame must be that of a call with this signature.
#[inline(always)]
pub unsafe fn stream(frame: &Frame, variant: &Variant) -> Option<u64> {
    // SAFETY: the table has the position from the header.
    variant.stream.map(|position| unsafe { frame.argument(position) })
}

/// What is safe to read of a launch that the driver has refused.
pub fn refused_launch(
    frame: &Frame,
    variant: &Variant,
    form: LaunchForm,
) -> Option<(u64, Option<Shape>)> {
    match form {
        LaunchForm::Plain => {
            // SAFETY: the signature is known, and this form takes no pointer.
            let launched = unsafe { launch(frame, variant, form, 0) };
            Some((launched.handle, Some(launched.shape)))
        }
        LaunchForm::Config => Some((frame.register(1), None)),
        LaunchForm::Single | LaunchForm::Grid => Some((frame.register(0), None)),
        LaunchForm::MultiDevice | LaunchForm::Graph => None,
    }
}

/// The launch at `index`, which is 0 except in a launch on several devices.
///
/// # Safety
/// The frame must be that of a call with this signature, which has succeeded if it takes a pointer.
#[inline(always)]
pub unsafe fn launch(frame: &Frame, variant: &Variant, form: LaunchForm, index: usize) -> Launched {
    let first = frame.register(0);
    // SAFETY: as the caller promises.
    unsafe {
        let number = |position| frame.argument(position) as u32;
        let stream = stream(frame, variant).unwrap_or(0);
        let simple = |grid| Launched::on_grid(first, grid, stream);
        match form {
            LaunchForm::Plain => {
                let (grid, block) = ([1, 2, 3].map(number), [4, 5, 6].map(number));
                Config { grid, block, shared_bytes: number(7), stream }.of(first)
            }
            LaunchForm::Config => (first as *const Config).read_unaligned().of(frame.register(1)),
            LaunchForm::MultiDevice => {
                let params = (first as *const LaunchParams).add(index).read_unaligned();
                params.config.of(params.function)
            }
            LaunchForm::Single => simple([1; 3]),
            LaunchForm::Grid => simple([number(1), number(2), 1]),
            LaunchForm::Graph => simple([0; 3]),
        }
    }
}

/// Whether the launch may overlap the one before or after it, which an event would prevent.
///
/// # Safety
/// The first argument must be a valid `CUlaunchConfig`.
pub unsafe fn is_programmatic(frame: &Frame) -> bool {
    #[repr(C)]
    struct Whole(Config, *const [u64; 9], u32);
    // SAFETY: as the caller promises. An attribute is its id and then its value.
    unsafe {
        let Whole(_, attributes, count) = (frame.register(0) as *const Whole).read_unaligned();
        let attribute = |index| attributes.add(index).cast::<[u32; 3]>().read_unaligned();
        !attributes.is_null()
            && (0..count as usize)
                .map(attribute)
                .any(|[id, _, value]| PROGRAMMATIC_ATTRIBUTES.contains(&id) && value != 0)
    }
}

/// What a call moves or allocates.
#[derive(Clone, Copy)]
pub struct Extent {
    pub bytes: u64,
    /// Where the arguments give it.
    pub direction: Option<Direction>,
    /// The target and the source, where they may be the host's addresses.
    pub ends: Option<[u64; 2]>,
}

/// # Safety
/// The frame must be that of a call with this signature. `accepted` says that it succeeded.
pub unsafe fn extent(frame: &Frame, size: Size, accepted: bool) -> Option<Extent> {
    // SAFETY: as the caller promises. The offsets are those of CUDA_MEMCPY2D and CUDA_MEMCPY3D.
    unsafe {
        let word = |index| (frame.register(0) as *const u64).add(index).read_unaligned();
        let described = |source, target, extent: &[usize]| {
            let bytes =
                extent.iter().fold(1, |bytes: u64, index| bytes.saturating_mul(word(*index)));
            let direction = direction(word(source) as u32, word(target) as u32);
            let ends =
                (direction != Direction::Unknown).then(|| [word(target + 1), word(source + 1)]);
            Some(Extent { bytes, direction: Some(direction), ends })
        };
        let plain = |bytes: u64, scale: u8, ends| {
            Some(Extent { bytes: bytes.saturating_mul(scale.into()), direction: None, ends })
        };
        match size {
            Size::Count(at, scale) => plain(
                frame.argument(at),
                scale,
                (at == 2).then(|| [0, 1].map(|it| frame.register(it))),
            ),
            Size::Area(at, scale) => {
                plain(frame.argument(at).saturating_mul(frame.argument(at + 1)), scale, None)
            }
            Size::List(at) if accepted => {
                let sizes = frame.argument(at) as *const u64;
                let sizes =
                    (0..frame.argument(at + 1) as usize).map(|index| sizes.add(index).read());
                plain(sizes.fold(0, u64::saturating_add), 1, None)
            }
            Size::Copy2d if accepted => described(2, 9, &[14, 15]),
            Size::Copy3d if accepted => described(4, 15, &[22, 23, 24]),
            _ => None,
        }
    }
}

impl Extent {
    /// For a large copy, asks the driver what kind of memory is at its ends.
    pub fn as_copy(self, by_name: Direction, accepted: bool) -> Detail {
        let way = self.direction.filter(|_| by_name == Direction::Unknown).unwrap_or(by_name);
        let ends = self.ends.filter(|_| accepted && self.bytes >= LARGE_BYTES);
        let ask = |[target, source]: [u64; 2]| match way {
            Direction::OnDevice => None,
            Direction::ToDevice => Some((way, driver::memory_type(source)?)),
            Direction::ToHost => Some((way, driver::memory_type(target)?)),
            Direction::Unknown => {
                let (source, target) = (driver::memory_type(source)?, driver::memory_type(target)?);
                let way = direction(source.max(MEMORY_TYPE_HOST), target.max(MEMORY_TYPE_HOST));
                (way != Direction::Unknown).then_some((way, source.min(target)))
            }
        };
        match ends.and_then(ask) {
            Some((way, MEMORY_TYPE_PAGEABLE)) => Detail::Pageable(way, self.bytes),
            found => Detail::Bytes(found.map_or(way, |(way, _)| way), self.bytes),
        }
    }
}

fn direction(source: u32, target: u32) -> Direction {
    match (source, target) {
        (MEMORY_TYPE_UNIFIED, _)
        | (_, MEMORY_TYPE_UNIFIED)
        | (MEMORY_TYPE_HOST, MEMORY_TYPE_HOST) => Direction::Unknown,
        (MEMORY_TYPE_HOST, _) => Direction::ToDevice,
        (_, MEMORY_TYPE_HOST) => Direction::ToHost,
        _ => Direction::OnDevice,
    }
}
