//! Walks the timeline. Each walk reads the file again, so that memory stays flat.

use super::blocks::Blocks;
use super::definitions::Definitions;
use anyhow::Result;
use cuwhy_format::api::{Direction, FunctionId, Kind};
use cuwhy_format::event::{Detail, Event, Route};
use cuwhy_format::layout::{BlockKind, CONSOLE, NO_FUNCTION, PHASE};
use cuwhy_format::ledger::Activity;
use cuwhy_format::row::{Class, RowKey};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::ops::Range;

/// Ticks since the clock's anchor.
pub type Span = Range<u64>;

/// An event, with what came before it on its thread.
#[derive(Clone, Copy)]
pub struct Step {
    pub slot: u64,
    pub thread: u64,
    pub event: Event,
    pub kind: Kind,
    /// The packed key of the row that counts it, as far as an event can tell.
    pub key: u64,
    /// `None` for a span that encloses other events, and for start-up.
    pub activity: Option<Activity>,
    /// The key and the end of the thread's previous event, unless some between were dropped.
    pub previous: Option<(u64, u64)>,
}

impl Step {
    pub fn end(&self) -> u64 {
        self.event.end()
    }

    /// The time in the program's own code before it.
    pub fn gap(&self) -> Span {
        self.previous.map_or(self.event.start, |(_, end)| end.min(self.event.start))
            ..self.event.start
    }

    pub fn is_launch(&self) -> bool {
        matches!(self.event.detail, Detail::Launched(_))
    }

    /// Whether it gives the GPU something to do, other than to hand results back.
    pub fn is_submission(&self) -> bool {
        let is_inward = |(route, _): (Route, u64)| route.direction != Direction::ToHost;
        let is_transfer = matches!(self.kind, Kind::Copy(_) | Kind::Fill);
        self.is_launch() || is_transfer && self.event.detail.transfer().is_some_and(is_inward)
    }

    /// Whether it is a call that returns only once the GPU has caught up.
    pub fn may_wait(&self) -> bool {
        self.kind.is_wait() || matches!(self.kind, Kind::Copy(_) | Kind::Poll)
    }
}

#[inline(always)]
fn key(event: Event) -> u64 {
    let Event { function, queue, detail, .. } = event;
    let (class, subject, _) = match detail {
        _ if function == CONSOLE => (Class::Call, queue.into(), 0),
        Detail::Failed(status) => (Class::Status, status, 0),
        _ => detail.row(),
    };
    let startup = matches!(detail, Detail::Startup);
    RowKey { startup, ..RowKey::new(class, function, false, subject) }.pack()
}

/// What its function alone tells of an event.
#[derive(Clone, Copy)]
struct Role {
    kind: Kind,
    /// `None` for a span that encloses other events.
    activity: Option<Activity>,
}

impl Role {
    fn of(function: FunctionId, names: &Definitions) -> Self {
        let kind = names.functions.get(&function).map_or(Kind::Other, |it| it.kind);
        let activity = match function {
            PHASE => None,
            CONSOLE => Some(Activity::Console),
            _ => (!kind.is_transparent()).then(|| Activity::of(kind)),
        };
        Self { kind, activity }
    }
}

/// For each slot, its thread and that thread's previous event.
type Latest = FxHashMap<u64, (u64, Option<(u64, u64)>)>;

pub struct Events<'a, 'file> {
    blocks: &'a mut Blocks<'file>,
    offsets: Vec<u64>,
    roles: Vec<Role>,
    /// A running program has recorded more by now than the totals hold.
    until: u64,
    has_dropped: bool,
    /// The longest stretch between two of a thread's blocks, if events were dropped.
    pub hole: Span,
}

impl<'a, 'file> Events<'a, 'file> {
    pub fn new(blocks: &'a mut Blocks<'file>, names: &Definitions, until: u64) -> Result<Self> {
        let listed = blocks.list()?.into_iter();
        let offsets =
            listed.filter(|(_, kind)| *kind == BlockKind::Events).map(|(at, _)| at).collect();
        let has_dropped = blocks.header.dropped_events.get() != 0;
        Ok(Self {
            blocks,
            offsets,
            roles: (0..=NO_FUNCTION).map(|function| Role::of(function, names)).collect(),
            until,
            has_dropped,
            hole: 0..0,
        })
    }

    /// Leaves out the blocks that hold nothing of those spans. A range that encloses one may go too.
    pub fn narrow(&mut self, wanted: &Spans) {
        let mut slots: FxHashMap<u64, Vec<(u64, u64)>> = FxHashMap::default();
        for offset in &self.offsets {
            if let Some((slot, first)) = self.blocks.first_event(*offset) {
                let ends = slots.entry(slot).or_default();
                // A change of thread has no time of its own.
                let end = first.end().max(ends.last().map_or(0, |(_, end)| *end));
                ends.push((*offset, end));
            }
        }
        let (mut skipped, mut widest) = (FxHashSet::default(), 0..0);
        for ends in slots.values() {
            for (index, (offset, end)) in ends.iter().enumerate() {
                let before = index.checked_sub(1).map_or(0, |index| ends[index].1);
                let after = ends.get(index + 1).map(|(_, end)| *end).filter(|it| it > end);
                let reach = before..after.unwrap_or(u64::MAX);
                skipped.extend((wanted.overlap(&reach) == 0).then_some(*offset));
                widest = std::cmp::max_by_key(widest, *end..after.unwrap_or(*end), length);
            }
        }
        self.has_dropped &= skipped.is_empty() || wanted.overlap(&widest) > 0;
        self.offsets.retain(|offset| !skipped.contains(offset));
    }

    /// In order within each thread, and roughly in order between them.
    pub fn walk(&mut self, mut visit: impl FnMut(&Step)) {
        let mut latest = Latest::default();
        for index in 0..self.offsets.len() {
            self.walk_block(self.offsets[index], &mut latest, &mut visit);
        }
    }

    /// In the order of their ends, with one block of each slot in memory.
    pub fn walk_in_order(&mut self, mut visit: impl FnMut(Step)) {
        let mut slots: BTreeMap<u64, (VecDeque<u64>, VecDeque<Step>)> = BTreeMap::new();
        for offset in &self.offsets {
            if let Some((slot, _)) = self.blocks.first_event(*offset) {
                slots.entry(slot).or_default().0.push_back(*offset);
            }
        }
        let (mut slots, mut latest) = (Vec::from_iter(slots.into_values()), Latest::default());
        let mut due: BinaryHeap<_> = (0..slots.len()).map(|index| Reverse((0, index))).collect();
        while let Some(Reverse((_, index))) = due.pop() {
            let (offsets, steps) = &mut slots[index];
            let until = due.peek().map_or(u64::MAX, |Reverse((end, _))| *end);
            loop {
                if let Some(step) = steps.pop_front_if(|step| step.end() <= until) {
                    visit(step);
                } else if let Some(next) = steps.front() {
                    break due.push(Reverse((next.end(), index)));
                } else if let Some(offset) = offsets.pop_front() {
                    self.walk_block(offset, &mut latest, &mut |step| steps.push_back(*step));
                } else {
                    break;
                }
            }
        }
    }

    fn walk_block(&mut self, offset: u64, latest: &mut Latest, visit: &mut impl FnMut(&Step)) {
        let Some(block) = self.blocks.read(offset, BlockKind::Events) else { return };
        let (slot, mut thread) = (block.header.slot.get(), block.header.thread.get());
        let mut previous =
            latest.get(&slot).filter(|(id, _)| *id == thread).and_then(|(_, it)| *it);
        let mut is_first = true;
        for event in block.events() {
            if let Detail::Thread(next) = event.detail {
                (thread, previous) = (next, None);
                continue;
            }
            let Role { kind, activity } = self.roles[usize::from(event.function)];
            let encloses = activity.is_none();
            let mut step = Step {
                slot,
                thread,
                event,
                kind,
                key: key(event),
                activity: activity.filter(|_| !matches!(event.detail, Detail::Startup)),
                previous: previous.filter(|_| !encloses),
            };
            if !encloses && std::mem::take(&mut is_first) && self.has_dropped {
                if length(&step.gap()) > length(&self.hole) {
                    self.hole = step.gap();
                }
                step.previous = None;
            }
            if event.start <= self.until {
                visit(&step);
            }
            if !encloses {
                previous = Some((step.key, step.end()));
            }
        }
        latest.insert(slot, (thread, previous));
    }
}

pub fn length(span: &Span) -> u64 {
    span.end.saturating_sub(span.start)
}

/// Spans that are sorted and apart.
#[derive(Clone, Default)]
pub struct Spans(pub Vec<Span>);

impl Spans {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.retain(|span| !span.is_empty());
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = kept.end.max(if touches { next.end } else { 0 });
            touches
        });
        Self(spans)
    }

    /// Their parts inside `span`.
    pub fn within(&self, span: &Span) -> impl Iterator<Item = Span> {
        let later = &self.0[self.0.partition_point(|it| it.end <= span.start)..];
        let touching = later.iter().take_while(|it| it.start < span.end);
        touching.map(|it| it.start.max(span.start)..it.end.min(span.end))
    }

    pub fn overlap(&self, span: &Span) -> u64 {
        self.within(span).map(|part| length(&part)).sum()
    }

    pub fn contains(&self, moment: u64) -> bool {
        self.overlap(&(moment..moment.saturating_add(1))) > 0
    }
}
