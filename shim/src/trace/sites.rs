//! Interns stacks, and keeps how much of each row's time came from each.

use super::Trace;
use super::blocks::Arena;
use super::catalog::{Numbers, digest};
use crate::loader::path_of;
use crate::os::{module, stack};
use crate::python::Python;
use cuwhy_format::definition::{Area, Definition, Frame, Gap, Module};
use cuwhy_format::layout::BlockKind;
use cuwhy_format::row::SiteWeight;
use rustc_hash::FxHashMap;
use std::ops::Range;

const MOST_SITES: u32 = 7 << 10;
/// Kept back for the first sight of failures.
const SITES_FOR_FAILURES: u32 = 1 << 10;
const MOST_WEIGHTS: usize = 14 << 10;

pub const MOST_FRAMES: usize = 48;

pub struct Stack {
    /// An address inside each call instruction outside the shim, innermost first.
    pub addresses: Vec<usize>,
    /// Whether a signal interrupted one of the frames.
    pub is_in_handler: bool,
}

#[derive(Default)]
pub struct Sites {
    /// By the stack's addresses, which hold until a module is unloaded.
    numbers: Numbers,
    count: u32,
    unloads: u64,
    /// Each part of a module that a stack has touched, with the module's base and number.
    loaded: Vec<(Range<usize>, usize, u32)>,
    modules: Numbers,
    weights: FxHashMap<(u64, u32, u32), &'static SiteWeight>,
    arena: Arena<SiteWeight>,
    /// `None` until it has been looked for.
    python: Option<Option<Python>>,
}

impl Trace {
    pub fn failure_site(&mut self) -> u32 {
        self.site(MOST_SITES + SITES_FOR_FAILURES).unwrap_or(0)
    }

    /// Credits the calling thread's stack with some of a row's time.
    pub fn weigh_site(&mut self, key: u64, slot: u32, ticks: u64) -> Option<()> {
        let site = self.site(MOST_SITES)?;
        let Sites { weights, arena, .. } = &mut self.sites;
        let index = (key, slot, site);
        if !weights.contains_key(&index) && weights.len() < MOST_WEIGHTS {
            let weight = arena.add(&mut self.blocks, BlockKind::SiteWeights, |weight| {
                weight.key.set(key);
                weight.slot.set(slot.into());
                weight.site.set(site.into());
            });
            weights.insert(index, weight?);
        }
        weights.get(&index)?.ticks.add(ticks);
        Some(())
    }

    fn site(&mut self, most: u32) -> Option<u32> {
        let Stack { addresses, is_in_handler } =
            Some(stack::capture()).filter(|stack| !stack.addresses.is_empty())?;
        let unloads = module::unloads();
        if std::mem::replace(&mut self.sites.unloads, unloads) != unloads {
            self.sites.numbers.0.clear();
            self.sites.loaded.clear();
            self.sites.python = None;
        }
        // SAFETY: nothing has been unloaded since it was found.
        let line =
            self.python().filter(|_| !is_in_handler).and_then(|python| unsafe { python.line() });
        let digest = digest(&(&addresses, &line));
        if let Some(number) = self.sites.numbers.0.get(&digest) {
            return Some(*number);
        }
        let number = (self.sites.count < most).then_some(self.sites.count + 1)?;
        let frames = addresses.iter().filter_map(|address| self.frame(*address)).collect();
        self.define(&Definition::Site(number, frames, line))?;
        self.sites.count = number;
        self.sites.numbers.0.insert(digest, number);
        Some(number)
    }

    fn python(&mut self) -> Option<&Python> {
        if self.sites.python.is_none() {
            let note = |why: &str| {
                self.define(&Definition::Gap(Gap { area: Area::Sites, why: why.into() }))
            };
            self.sites.python = Some(Python::find().map_err(note).ok().flatten());
        }
        self.sites.python.as_ref()?.as_ref()
    }

    fn frame(&mut self, address: usize) -> Option<Frame> {
        let known = self.sites.loaded.iter().find(|(span, ..)| span.contains(&address));
        let (base, module) = match known {
            Some((_, base, module)) => (*base, *module),
            None => {
                let (span, base, module) = module::find(|it| {
                    let describe = || Module { path: path_of(it), build_id: it.build_id().into() };
                    it.part_at(address).map(|span| (span, it.base(), describe()))
                })?;
                let next = self.sites.modules.0.len() as u32 + 1;
                let number = *self.sites.modules.0.entry(digest(&module)).or_insert(next);
                if number == next {
                    self.define(&Definition::Module(number, module));
                }
                self.sites.loaded.push((span, base, number));
                (base, number)
            }
        };
        Some(Frame { module, offset: address.wrapping_sub(base) as u64 })
    }
}
