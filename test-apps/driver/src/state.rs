//! Everything that the simulated machine holds.

use crate::device;
use crate::graph::Graph;
use crate::launch::Work;
use crate::memory::Allocation;
use crate::module::Kernel;
use crate::status::{Failure, INVALID_HANDLE, Result};
use crate::stream::{Event, Stream};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub type Handle = u64;

/// Objects of one type. As in the real driver, a handle is used again once it is free.
pub struct Table<T> {
    first: Handle,
    entries: Vec<Option<T>>,
    free: Vec<usize>,
}

impl<T> Table<T> {
    const fn new(kind: u64) -> Self {
        Self { first: kind << 32, entries: Vec::new(), free: Vec::new() }
    }

    pub fn add(&mut self, value: T) -> Handle {
        let index = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        self.entries[index] = Some(value);
        self.first + index as u64
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        let index = handle.wrapping_sub(self.first) as usize;
        self.entries.get_mut(index).and_then(Option::as_mut).ok_or(INVALID_HANDLE)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.get(handle)?;
        let index = (handle - self.first) as usize;
        self.free.push(index);
        self.entries[index].take().ok_or(INVALID_HANDLE)
    }

    pub fn values(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().flatten()
    }
}

pub struct State {
    /// By address.
    pub memory: BTreeMap<u64, Allocation>,
    pub default_stream: Stream,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    /// Each module's kernels, by name.
    pub modules: Table<BTreeMap<String, Handle>>,
    pub kernels: Table<Kernel>,
    pub graphs: Table<Graph>,
    pub executables: Table<Vec<Work>>,
    /// A kernel's fault, and when the host can know of it.
    pub fault: Option<(Failure, u64)>,
}

static STATE: Mutex<State> = Mutex::new(State::EMPTY);

impl State {
    pub const EMPTY: Self = Self {
        memory: BTreeMap::new(),
        default_stream: Stream::IDLE,
        streams: Table::new(1),
        events: Table::new(2),
        modules: Table::new(3),
        kernels: Table::new(4),
        graphs: Table::new(5),
        executables: Table::new(6),
        fault: None,
    };
}

pub fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The state, for a call that needs a working context.
pub fn in_context() -> Result<MutexGuard<'static, State>> {
    device::current()?;
    let state = lock();
    match state.fault {
        Some((failure, known_from)) if crate::stream::now() >= known_from => Err(failure),
        _ => Ok(state),
    }
}
