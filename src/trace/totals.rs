//! Joins a process's rows, cells and tallies into its calls, launches and failures.

use super::blocks::Clock;
use super::definitions::Definitions;
use super::model::{Calls, Failure, Phase, Share, Stack};
use super::tally;
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::status::NOT_READY;
use cuwhy_format::api::{ATTRIBUTE_CELLS, FunctionId, Kind};
use cuwhy_format::layout::{PHASE, Slot, Tally};
use cuwhy_format::row::{Class, Row, RowKey, SiteWeight};
use std::collections::{BTreeMap, HashMap};

/// A sample runs through code that the other calls skip, and can read this much too long.
const COLD_SAMPLE: Nanos = Nanos(60);

/// The slot, function, nesting, start-up and subject.
type Role = (Option<u64>, FunctionId, bool, bool, u32);

#[derive(Default)]
pub struct Raw {
    pub rows: Vec<Row>,
    pub tallies: Vec<(FunctionId, Tally)>,
    is_from_events: bool,
    /// The slot, nesting, cell and count.
    cells: Vec<(u64, bool, usize, Count)>,
}

impl Raw {
    pub fn from_events(rows: Vec<Row>) -> Self {
        Self { rows, is_from_events: true, ..Self::default() }
    }

    pub fn add_cells(&mut self, number: u64, slot: &Slot) {
        let used =
            slot.cells.as_flattened().iter().enumerate().filter(|(_, cell)| cell.count() > 0);
        self.cells.extend(
            used.map(|(index, cell)| (number, index % 2 == 1, index / 2, Count(cell.count()))),
        );
    }
}

pub struct LaunchRow {
    pub key: RowKey,
    pub count: Count,
    pub host: Nanos,
}

/// How much time each site had, by a row's key without its nesting, and then by slot.
pub struct Sites(HashMap<u64, Vec<(u64, u64, Count)>>);

impl Sites {
    pub fn new(weights: &[SiteWeight]) -> Self {
        let mut sites: HashMap<_, Vec<_>> = HashMap::new();
        for weight in weights {
            let Some(key) = RowKey::unpack(weight.key.get()) else { continue };
            let key = RowKey::new(key.class, key.function, false, key.subject).pack();
            sites.entry(key).or_default().push((
                weight.slot.get(),
                weight.site.get(),
                Count(weight.ticks.get()),
            ));
        }
        Self(sites)
    }

    /// The site of most of these rows' time, and its share of that.
    pub fn keys_of(&self, function: FunctionId) -> impl Iterator<Item = u64> {
        let is_its =
            move |key: &u64| RowKey::unpack(*key).is_some_and(|it| it.function == function);
        self.0.keys().copied().filter(is_its)
    }

    pub fn heaviest(
        &self,
        keys: impl Iterator<Item = u64>,
        names: &Definitions,
    ) -> Option<(Stack, f64)> {
        self.heaviest_in(None, keys, names)
    }

    pub fn heaviest_in(
        &self,
        slot: Option<u64>,
        keys: impl Iterator<Item = u64>,
        names: &Definitions,
    ) -> Option<(Stack, f64)> {
        let mut weights: BTreeMap<u64, Count> = BTreeMap::new();
        let entries = keys.filter_map(|key| self.0.get(&key)).flatten();
        for (_, site, ticks) in entries.filter(|(own, ..)| slot.is_none_or(|slot| slot == *own)) {
            // The first sight of a row weighs nothing, but is better than no site.
            *weights.entry(*site).or_default() += *ticks + Count(1);
        }
        let all = weights.values().copied().sum();
        let (site, ticks) = weights.into_iter().max_by_key(|(_, ticks)| *ticks)?;
        Some((names.site(site)?, ticks.share_of(all)))
    }
}

pub struct Totals<'a> {
    clock: &'a Clock,
    names: &'a Definitions,
    calls: BTreeMap<Role, Calls>,
    /// Each role's trivial samples: how many, and their time.
    trivial: HashMap<Role, (Count, Nanos)>,
    pub launches: Vec<LaunchRow>,
    pub phases: Vec<Phase>,
    /// The keys of the rows behind each role.
    keys: HashMap<Role, Vec<u64>>,
    pub failures: Vec<Failure>,
    pub has_polled: bool,
    /// Rows that refer to something which the trace does not define.
    pub damaged: u64,
}

fn role(key: RowKey, slot: u64) -> Role {
    let subject = if key.class == Class::Call { key.subject } else { 0 };
    (Some(slot), key.function, key.nested, key.startup, subject)
}

impl<'a> Totals<'a> {
    pub fn join(raw: &Raw, clock: &'a Clock, names: &'a Definitions) -> Self {
        let (calls, trivial, launches, failures, phases, keys) = Default::default();
        let mut totals = Self {
            clock,
            names,
            calls,
            trivial,
            launches,
            failures,
            phases,
            keys,
            has_polled: false,
            damaged: 0,
        };
        for row in raw.rows.iter().filter(|row| row.count.get() > 0) {
            totals.damaged += u64::from(totals.add_row(row, raw.is_from_events).is_none());
        }
        totals.add_untimed(&raw.cells);
        for (function, tally) in &raw.tallies {
            if let Some(calls) = totals.entry((None, *function, false, false, 0)) {
                calls.count += Count(tally.count.get());
                calls.failed += Count(tally.failed.get())
                    .times(f64::from(calls.function.kind != Kind::LastError));
            }
        }
        totals
    }

    /// `outside` is what the timeline shows before and after the loop.
    pub fn take_calls(&mut self, sites: &Sites, outside: [&tally::Tally; 2]) -> Vec<Calls> {
        for (role, calls) in &mut self.calls {
            let keys = self.keys.remove(role).unwrap_or_default();
            calls.site =
                sites.heaviest_in(role.0, keys.into_iter(), self.names).map(|(site, _)| site);
            if !calls.startup {
                calls.looped = Share {
                    count: calls.count - calls.failed,
                    time: calls.measured,
                    bytes: calls.bytes,
                };
            }
        }
        for ((slot, key), sum) in outside.into_iter().flat_map(|tally| &tally.rows) {
            let key = RowKey::unpack(*key).filter(|key| key.class != Class::Status);
            if let Some(Calls { looped, .. }) =
                key.and_then(|key| self.calls.get_mut(&role(key, *slot)))
            {
                looped.count = looped.count - Count(sum.count);
                looped.time = looped.time - self.clock.duration(sum.ticks);
                looped.bytes = looped.bytes - Bytes(sum.bytes);
            }
        }
        std::mem::take(&mut self.calls).into_values().collect()
    }

    fn entry(&mut self, role: Role) -> Option<&mut Calls> {
        let (slot, function, nested, startup, subject) = role;
        let function = self.names.function(function)?;
        let (count, failed, timed, measured, estimated, margin, own, bytes, site, looped) =
            Default::default();
        let has_label = matches!(function.kind, Kind::Plan(_) | Kind::RegisterBuffer);
        let empty = Calls {
            label: self.names.labels.get(&subject).filter(|_| has_label).cloned(),
            looped,
            function,
            slot,
            nested,
            startup,
            subject,
            count,
            failed,
            timed,
            measured,
            estimated,
            margin,
            own,
            bytes,
            site,
        };
        Some(self.calls.entry(role).or_insert(empty))
    }

    fn add_row(&mut self, row: &Row, is_from_events: bool) -> Option<()> {
        let (key, slot) = (RowKey::unpack(row.key.get())?, row.slot.get());
        let count = Count(row.count.get());
        if matches!(key.class, Class::Failure | Class::Status) {
            return self.add_failure(key, slot, count, Count(row.amount.get()));
        }
        let clock = self.clock;
        // A call can be too short for the clock to see, but it takes a nanosecond at least.
        let net = |ticks, count: Count| {
            (clock.duration(ticks) - clock.read_cost.times(count.0 as f64)).max(Nanos(count.0))
        };
        let time = net(row.ticks.get(), count);
        if key.function == PHASE {
            let name = self.names.labels.get(&key.subject)?.clone();
            self.phases.push(Phase { name, count, time, submissions: Count(row.amount.get()) });
            return Some(());
        }
        let plain = RowKey::new(key.class, key.function, false, key.subject);
        self.keys.entry(role(key, slot)).or_default().push(plain.pack());
        if matches!(key.class, Class::Launch | Class::Captured) {
            self.add_launches(key, count, time);
        }
        let inner = (Some(slot), key.inner, true, key.startup, 0);
        if let Some(inner) = self.entry(inner) {
            inner.count += count;
            inner.timed += count;
            inner.measured += time;
        }
        let trivial_count = Count(row.trivial_count.get());
        let trivial = self.trivial.entry(role(key, slot)).or_default();
        *trivial =
            (trivial.0 + trivial_count, trivial.1 + net(row.trivial_ticks.get(), trivial_count));
        // The later kernels of a launch on several devices belong to no call of their own.
        let Some(calls) = self.entry(role(key, slot)) else {
            return (key.class == Class::Launch).then_some(());
        };
        // A sampled function's calls are counted by its cells.
        if calls.function.cell.is_none() || is_from_events {
            calls.count += count;
        }
        calls.timed += count;
        calls.measured += time;
        calls.own += time - clock.duration(row.nested_ticks.get());
        calls.bytes += Bytes(row.amount.get());
        Some(())
    }

    fn add_launches(&mut self, key: RowKey, count: Count, host: Nanos) {
        let is_launch = self
            .names
            .functions
            .get(&key.function)
            .is_none_or(|function| matches!(function.kind, Kind::Launch(_)));
        if is_launch {
            self.launches.push(LaunchRow { key, count, host });
        }
    }

    fn add_failure(
        &mut self,
        key: RowKey,
        slot: u64,
        count: Count,
        recovered: Count,
    ) -> Option<()> {
        let (names, clock) = (self.names, self.clock);
        let first = if key.class == Class::Failure {
            Some(names.failures.get(&key.subject)?)
        } else {
            None
        };
        let status = first.map_or(key.subject, |first| first.status);
        if status == NOT_READY {
            self.has_polled = true;
            return Some(());
        }
        let calls = self.entry(role(key, slot))?;
        let function = calls.function.clone();
        if function.kind != Kind::LastError {
            calls.failed += count;
        }
        if !key.nested {
            self.failures.push(Failure {
                function,
                status,
                count,
                recovered,
                first: first.map(|first| clock.moment(first.ticks)),
                kernel: first.and_then(|first| names.kernels.get(&first.kernel).cloned()),
                shape: first.and_then(|first| first.shape),
                bytes: first.and_then(|first| first.bytes.map(Bytes)),
                explanation: first.and_then(|first| first.explanation.clone()),
                site: first.and_then(|first| names.site(first.site.into())),
            });
        }
        Some(())
    }

    /// Counts the sampled functions, and estimates the untimed calls from the trivial samples.
    fn add_untimed(&mut self, cells: &[(u64, bool, usize, Count)]) {
        let mut owners = BTreeMap::new();
        for (id, function) in &self.names.functions {
            let width = if function.kind == Kind::Attribute { ATTRIBUTE_CELLS } else { 1 };
            owners.extend(function.cell.map(|first| (usize::from(first), (*id, width))));
        }
        for &(slot, nested, cell, count) in cells {
            let owner = owners
                .range(..=cell)
                .next_back()
                .filter(|(first, (_, width))| cell - **first < *width);
            let Some((first, (function, _))) = owner else {
                self.damaged += 1;
                continue;
            };
            let role = |startup| (Some(slot), *function, nested, startup, (cell - first) as u32);
            let at_startup = self.calls.get_mut(&role(true)).map_or(Count::ZERO, |calls| {
                calls.count = calls.timed;
                calls.count
            });
            let (samples, time) = self.trivial.get(&role(false)).copied().unwrap_or_default();
            let Some(calls) = self.entry(role(false)) else { continue };
            calls.count = (count - at_startup).max(calls.timed);
            let untimed = calls.count - calls.timed;
            calls.estimated = time.times(untimed.share_of(samples));
            // Samples spread about as widely as their mean.
            let spread = calls.estimated.times(2.0 / (samples.0.max(1) as f64).sqrt());
            calls.margin = spread + COLD_SAMPLE.times(untimed.0 as f64);
            // A nested call that was not timed is part of its caller's own time.
            if !nested {
                calls.own += calls.estimated;
            }
        }
    }
}
