//! Room for the code that counts trivial queries, near the functions that it calls.
//!
//! Each page of code that a framework's step touches costs it misses in the TLB. So a module has
//! the counters of its frequent queries on one page, and the driver joins those of a shared runtime.

use super::memory::Nearby;
use crate::cpu::CounterLine;
use crate::cpu::trampoline::REACH;
use crate::hooks::Room;
use cuwhy_format::api::Layer;
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::{Arc, Weak};

/// More than any library's trivial queries take.
const LINES: usize = 384;
const PAGE_BYTES: usize = 4096;

/// The newest shared runtime's, until a driver takes it. Both locks are taken only in cold
/// sections, and so are always free. The modules that have counters on a page keep it.
static ON_OFFER: Mutex<Weak<Mutex<Page>>> = Mutex::new(Weak::new());

struct Page {
    memory: Nearby,
    used: usize,
}

impl Page {
    fn near(module: &Range<usize>) -> Option<Arc<Mutex<Self>>> {
        let memory = Nearby::map(module.clone(), REACH, PAGE_BYTES)?;
        Some(Arc::new(Mutex::new(Self { memory, used: 0 })))
    }
}

/// One module's. They have to live as long as it does.
#[derive(Default)]
pub struct Counters {
    frequent: Option<Arc<Mutex<Page>>>,
    others: Option<Nearby>,
}

impl Counters {
    pub fn for_static_runtime(module: Range<usize>) -> Self {
        Self::with_page(module, Page::near)
    }

    pub fn for_library(module: Range<usize>, layer: Layer) -> Self {
        match (layer, ON_OFFER.try_lock()) {
            (Layer::Runtime, Some(mut offer)) => Self::with_page(module, |module| {
                Page::near(module).inspect(|page| *offer = Arc::downgrade(page))
            }),
            (Layer::Driver, Some(mut offer)) => Self::with_page(module, |module| {
                std::mem::take(&mut *offer).upgrade().or_else(|| Page::near(module))
            }),
            _ => Self::default(),
        }
    }

    fn with_page(
        module: Range<usize>,
        page: impl FnOnce(&Range<usize>) -> Option<Arc<Mutex<Page>>>,
    ) -> Self {
        let bytes = LINES * size_of::<CounterLine>();
        if bytes == 0 {
            return Self::default();
        }
        let frequent = page(&module);
        let others = Nearby::map(module, REACH, bytes).or_else(|| Nearby::at(0, bytes));
        Self { frequent, others }
    }

    /// Runs `hook` with the room that there is, which may be none.
    pub fn fill<R>(&mut self, mut hook: impl FnMut(&mut Room) -> R) -> R {
        let mut with_others = |others: &mut [CounterLine]| {
            let result = self.frequent.as_ref().and_then(|page| {
                let Page { memory, used } = &mut *page.try_lock()?;
                memory.fill(*used > 0, |all: &mut [CounterLine]| {
                    let count = all.len();
                    let mut room = Room { frequent: &mut all[*used..], others };
                    let result = hook(&mut room);
                    *used = count - room.frequent.len();
                    result
                })
            });
            result.unwrap_or_else(|| hook(&mut Room { frequent: &mut [], others }))
        };
        let result = self.others.as_mut().and_then(|others| others.fill(false, &mut with_others));
        result.unwrap_or_else(|| with_others(&mut []))
    }
}
