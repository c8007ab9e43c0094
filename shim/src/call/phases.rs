//! Spans that enclose other calls and are no part of the ledger: NVTX ranges, and the library
//! calls that do their work through launches.

use super::decoder::remember;
use super::labels;
use super::rows::Sample;
use super::thread::Thread;
use crate::cold;
use crate::cpu::clock;
use cuwhy_format::api::FunctionId;
use cuwhy_format::event::{Detail, Event};
use cuwhy_format::layout::PHASE;
use cuwhy_format::row::{Class, RowKey};
use rustc_hash::{FxHashMap, FxHasher};
use std::hash::Hasher;

const DEEPEST: usize = 32;

#[derive(Default)]
pub struct Phases {
    /// The domain, the label, the start and the thread's submissions by then.
    open: [(usize, u32, u64, u64); DEEPEST],
    pub depth: usize,
    labels: FxHashMap<u64, u32>,
}

impl Phases {
    pub fn label(&mut self, name: &[u8]) -> u32 {
        let mut hasher = FxHasher::default();
        labels::phase_bytes(name).for_each(|byte| hasher.write_u8(byte));
        let digest = hasher.finish();
        let known = self.labels.get(&digest).copied();
        let new = || {
            cold::with(|shared| {
                let label = shared.label(labels::phase_name(name));
                remember(&mut self.labels, digest, label);
                Some(label)
            })
        };
        known.or_else(new).unwrap_or(0)
    }
}

impl Thread {
    pub fn push_phase(&mut self, domain: usize, label: u32) {
        if let Some(open) = self.phases.open.get_mut(self.phases.depth) {
            *open = (domain, label, clock::now(), self.slot.ledger.submissions.get());
        }
        self.phases.depth += 1;
    }

    /// Each domain has a stack of its own.
    pub fn pop_phase(&mut self, domain: usize) -> Option<()> {
        let Phases { open, depth, .. } = &mut self.phases;
        let Some(open) = open.get_mut(..*depth) else {
            *depth -= 1;
            return None;
        };
        let index = open.iter().rposition(|(owner, ..)| *owner == domain)?;
        let (_, label, start, earlier) = open[index];
        open[index..].rotate_left(1);
        *depth -= 1;
        let submissions = self.slot.ledger.submissions.get() - earlier;
        self.note_phase(label, start, clock::now().saturating_sub(start), submissions);
        Some(())
    }

    pub fn note_phase(&mut self, label: u32, start: u64, ticks: u64, submissions: u64) {
        if label != 0 {
            let sample = Sample { ticks, below: 0, bytes: submissions, is_trivial: false };
            self.note_span(PHASE, Detail::Labelled(label), start, sample);
        }
    }

    pub(super) fn note_span(
        &mut self,
        function: FunctionId,
        detail: Detail,
        start: u64,
        sample: Sample,
    ) {
        let (start, ticks) = (start.saturating_sub(self.anchor_ticks), sample.ticks);
        self.rows.add(RowKey::new(Class::Call, function, false, detail.row().1), sample, true);
        self.timeline.push(Event { start, ticks, function, queue: 0, detail });
    }
}
