//! Room for the code that counts trivial queries, near the functions that it calls.
//!
//! Each page of code that a framework's step touches costs it misses in the TLB. So the frequent
//! queries of the driver and of the runtimes have their counters on one page.

use super::memory::Nearby;
use crate::cpu::Counter;
use crate::cpu::trampoline::REACH;
use crate::hooks::Room;
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::{Arc, Weak};

/// More than any library has trivial queries, and than it has frequent ones.
const COUNTERS: usize = 128;
const FREQUENT_COUNTERS: usize = 16;
const PAGE_BYTES: usize = 4096;
/// How far a direct call goes, with a margin.
const CALL_REACH: usize = (2 << 30) - (1 << 20);

/// Both locks are taken only in cold sections, and so are always free. The modules that have
/// counters on the page keep it.
static NEWEST: Mutex<Weak<Mutex<Page>>> = Mutex::new(Weak::new());

struct Page {
    memory: Nearby,
    used: usize,
}

impl Page {
    fn for_module(module: &Range<usize>) -> Option<Arc<Mutex<Self>>> {
        let mut newest = NEWEST.try_lock()?;
        let suits = |page: &Arc<Mutex<Self>>| page.try_lock().is_some_and(|it| it.suits(module));
        let page = newest.upgrade().filter(suits).or_else(|| {
            // Most libraries that are loaded later lie below this one, some by gigabytes.
            let below = module.start.checked_sub(REACH).map(|hint| hint & !(PAGE_BYTES - 1));
            let memory = below
                .and_then(|hint| Nearby::at(hint, PAGE_BYTES))
                .filter(|memory| memory.is_within(CALL_REACH, module))
                .or_else(|| Nearby::map(module.clone(), REACH, PAGE_BYTES))?;
            Some(Arc::new(Mutex::new(Self { memory, used: 0 })))
        })?;
        *newest = Arc::downgrade(&page);
        Some(page)
    }

    fn suits(&self, module: &Range<usize>) -> bool {
        (self.used + FREQUENT_COUNTERS) * size_of::<Counter>() <= PAGE_BYTES
            && self.memory.is_within(CALL_REACH, module)
    }
}

/// One module's. They have to live as long as it does.
#[derive(Default)]
pub struct Counters {
    frequent: Option<Arc<Mutex<Page>>>,
    others: Option<Nearby>,
}

impl Counters {
    pub fn near(module: Range<usize>) -> Self {
        let bytes = COUNTERS * size_of::<Counter>();
        if bytes == 0 {
            return Self::default();
        }
        let frequent = Page::for_module(&module);
        let others = Nearby::map(module, REACH, bytes).or_else(|| Nearby::at(0, bytes));
        Self { frequent, others }
    }

    /// Runs `hook` with the room that there is, which may be none.
    pub fn fill<R>(&mut self, mut hook: impl FnMut(&mut Room) -> R) -> R {
        let mut with_others = |others: &mut [Counter]| {
            let result = self.frequent.as_ref().and_then(|page| {
                let Page { memory, used } = &mut *page.try_lock()?;
                memory.fill(*used > 0, |all: &mut [Counter]| {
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
