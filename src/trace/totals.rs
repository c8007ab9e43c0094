//! Joins a process's rows, cells and tallies into its calls, launches and failures.

use super::blocks::Clock;
use super::definitions::Definitions;
use super::model::{Calls, Failure, Launches, Stack};
use crate::units::{Bytes, Count, Nanos};
use cuwhy_format::api::status::NOT_READY;
use cuwhy_format::api::{ATTRIBUTE_CELLS, FunctionId, Kind};
use cuwhy_format::layout::{CONSOLE, Slot, Tally};
use cuwhy_format::row::{Class, Row, RowKey, SiteWeight};
use std::collections::{BTreeMap, HashMap};

/// A sample runs through code that the other calls skip, and can read this much too long.
const COLD_SAMPLE: Nanos = Nanos(60);

/// The slot, function, nesting, start-up and subject.
type Role = (Option<u64>, FunctionId, bool, bool, u32);

#[derive(Default)]
pub struct Raw {
    pub rows: Vec<Row>,
    pub weights: Vec<SiteWeight>,
    pub tallies: Vec<(FunctionId, Tally)>,
    /// The slot, nesting, cell and count.
    cells: Vec<(u64, bool, usize, Count)>,
}

impl Raw {
    pub fn add_cells(&mut self, number: u64, slot: &Slot) {
        let used =
            slot.cells.as_flattened().iter().enumerate().filter(|(_, cell)| cell.count() > 0);
        self.cells.extend(
            used.map(|(index, cell)| (number, index % 2 == 1, index / 2, Count(cell.count()))),
        );
    }
}

pub struct Totals<'a> {
    clock: &'a Clock,
    names: &'a Definitions,
    calls: BTreeMap<Role, Calls>,
    /// Each role's trivial samples: how many, and their time.
    trivial: HashMap<Role, (Count, Nanos)>,
    pub launches: Vec<Launches>,
    pub failures: Vec<Failure>,
    /// The site of most of each slot's console time.
    pub console_sites: HashMap<u64, Stack>,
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
        let (calls, trivial, launches, failures, console_sites) = Default::default();
        let mut totals = Self {
            clock,
            names,
            calls,
            trivial,
            launches,
            failures,
            console_sites,
            has_polled: false,
            damaged: 0,
        };
        for row in raw.rows.iter().filter(|row| row.count.get() > 0) {
            totals.damaged += u64::from(totals.add_row(row).is_none());
        }
        totals.add_untimed(&raw.cells);
        for (function, tally) in &raw.tallies {
            if let Some(calls) = totals.entry((None, *function, false, false, 0)) {
                calls.count += Count(tally.count.get());
                calls.failed += Count(tally.failed.get())
                    .times(f64::from(calls.function.kind != Kind::LastError));
            }
        }
        totals.add_sites(&raw.weights);
        totals
    }

    pub fn take_calls(&mut self) -> Vec<Calls> {
        std::mem::take(&mut self.calls).into_values().collect()
    }

    fn entry(&mut self, role: Role) -> Option<&mut Calls> {
        let (slot, function, nested, startup, subject) = role;
        let function = self.names.function(function)?;
        let (count, failed, timed, measured, estimated, margin, own, bytes, site) =
            Default::default();
        let empty = Calls {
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

    fn add_row(&mut self, row: &Row) -> Option<()> {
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
        if calls.function.cell.is_none() {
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
            let launch = self.names.launches.get(&key.subject);
            self.launches.push(Launches {
                target: self.names.target(key.subject, key.function),
                shape: launch.and_then(|launch| launch.shape),
                queue: launch.and_then(|launch| self.names.queues.get(&launch.queue).copied()),
                captured: key.class == Class::Captured,
                count,
                host,
            });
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

    fn add_sites(&mut self, weights: &[SiteWeight]) {
        let mut heaviest: BTreeMap<Role, BTreeMap<u64, Count>> = BTreeMap::new();
        for weight in weights {
            let Some(mut key) = RowKey::unpack(weight.key.get()) else { continue };
            if key.function == CONSOLE {
                key.subject = 0;
            }
            let sites = heaviest.entry(role(key, weight.slot.get())).or_default();
            *sites.entry(weight.site.get()).or_default() += Count(weight.ticks.get());
        }
        for (role, sites) in heaviest {
            let site = sites
                .into_iter()
                .max_by_key(|(_, ticks)| *ticks)
                .and_then(|(site, _)| self.names.site(site));
            match (role, self.calls.get_mut(&role)) {
                ((Some(slot), CONSOLE, ..), _) => {
                    self.console_sites.extend(site.map(|site| (slot, site)))
                }
                (_, Some(calls)) => calls.site = site,
                _ => {}
            }
        }
    }
}
