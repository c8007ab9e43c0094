//! What NVML said of the GPUs during a run, and who else was using them.

use super::model::Process;
use crate::units::Nanos;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// Why NVML gave nothing.
    pub missing: Option<String>,
    pub driver: Option<String>,
    /// Whether cuwhy's pids are the host's own, as NVML's are.
    pub has_host_pids: bool,
    pub gpus: Vec<Gpu>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    pub uuid: String,
    pub max_clock_mhz: Option<u32>,
    /// The limit in force, and the default one.
    pub power_limit_watts: Option<(u32, u32)>,
    pub widest_link: Option<Link>,
    pub periods: Vec<Period>,
    pub users: BTreeMap<u32, User>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Link {
    pub generation: u32,
    pub lanes: u32,
}

/// One reading, or the mean of several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Period {
    pub start_unix_ns: Nanos,
    pub end_unix_ns: Nanos,
    /// From 0 to 1, as are the shares below.
    pub busy: Option<f64>,
    pub clock_mhz: Option<f64>,
    pub performance_state: Option<f64>,
    pub held_by_power: Option<f64>,
    pub held_by_heat: Option<f64>,
    pub link: Option<Link>,
    /// Each process's share of the GPU, if NVML gives that.
    pub shares: Option<BTreeMap<u32, f64>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub name: Option<String>,
    pub is_graphics: bool,
    /// Whether it descends from the recorded command.
    pub is_ours: bool,
    /// Whether it was there at the first reading.
    pub was_first: bool,
    pub seen_unix_ns: Range<Nanos>,
}

pub struct Neighbour {
    pub pid: u32,
    pub name: Option<String>,
    pub is_graphics: bool,
    pub seen: Range<Nanos>,
}

impl Period {
    pub fn share(&self, pid: u32) -> Option<f64> {
        Some(self.shares.as_ref()?.get(&pid).copied().unwrap_or(0.0))
    }

    pub fn span(&self) -> Range<Nanos> {
        self.start_unix_ns..self.end_unix_ns
    }
}

pub fn overlap(a: &Range<Nanos>, b: &Range<Nanos>) -> Nanos {
    a.end.min(b.end) - a.start.max(b.start)
}

impl Gpu {
    /// The mean of a reading over the span, where it was read.
    pub fn mean(
        &self,
        span: &Range<Nanos>,
        reading: impl Fn(&Period) -> Option<f64>,
    ) -> Option<f64> {
        let weighted = self
            .periods
            .iter()
            .filter_map(|it| Some((overlap(&it.span(), span).0 as f64, reading(it)?)));
        let (weight, sum) = weighted
            .fold((0.0, 0.0), |(all, sum), (weight, value)| (all + weight, sum + weight * value));
        Some(sum / weight).filter(|mean| mean.is_finite())
    }

    /// The link at its fastest in the span. An idle one slows down to save power.
    pub fn link(&self, span: &Range<Nanos>) -> Option<Link> {
        self.periods
            .iter()
            .filter(|it| overlap(&it.span(), span).0 > 0)
            .filter_map(|it| it.link)
            .max()
    }

    /// Two launchers watched it. The earlier one's readings stand for as long as they go.
    fn merge(&mut self, mut other: Self) {
        let start = |gpu: &Self| gpu.periods.first().map_or(Nanos(u64::MAX), |it| it.start_unix_ns);
        if start(&other) < start(self) {
            std::mem::swap(self, &mut other);
        }
        let reached = self.periods.last().map_or(Nanos::ZERO, |it| it.end_unix_ns);
        let later = other.periods.into_iter().filter(|it| it.end_unix_ns > reached);
        self.periods
            .extend(later.map(|it| Period { start_unix_ns: it.start_unix_ns.max(reached), ..it }));
        for (pid, user) in other.users {
            let own = self.users.entry(pid).or_insert(User { was_first: false, ..user.clone() });
            own.is_ours |= user.is_ours;
            own.seen_unix_ns.end = own.seen_unix_ns.end.max(user.seen_unix_ns.end);
        }
    }
}

impl Machine {
    /// Takes in what another rank's launcher saw, on this host or another.
    pub fn merge(&mut self, other: Self) {
        self.missing = self.missing.take().and(other.missing);
        self.driver = self.driver.take().or(other.driver);
        self.has_host_pids &= other.has_host_pids;
        for gpu in other.gpus {
            match self.gpus.iter_mut().find(|own| own.uuid == gpu.uuid) {
                Some(own) => own.merge(gpu),
                None => self.gpus.push(gpu),
            }
        }
    }

    /// The other processes on the GPU.
    ///
    /// In a container NVML gives the host's pids, and the program's own are not among them. Each of
    /// its processes is then taken to be the newcomer that appeared closest to its start of CUDA.
    pub fn neighbours(&self, gpu: &Gpu, processes: &[&Process]) -> Vec<Neighbour> {
        let is_traced = |pid: &u32| processes.iter().any(|process| process.pid == u64::from(*pid));
        // NVML puts the work of every client of MPS down to its server.
        let is_mps =
            |user: &User| user.name.as_ref().is_some_and(|it| it.starts_with("nvidia-cuda-mps"));
        let (ours, mut others): (Vec<_>, Vec<_>) = gpu
            .users
            .iter()
            .partition(|(pid, user)| user.is_ours || is_traced(pid) || is_mps(user));
        let pids_match = self.has_host_pids || !ours.is_empty();
        // A process can hold a context on a device that it gave no work.
        for process in processes.iter().filter(|_| !pids_match) {
            let started = process.active_span().start;
            let newcomers = others.iter().enumerate().filter(|(_, (_, user))| {
                !user.was_first || user.seen_unix_ns.start > process.first_call()
            });
            let distance = |user: &User| user.seen_unix_ns.start.0.abs_diff(started.0);
            // Of those that were first seen together, the busiest, so that it is never its own neighbour.
            let idleness = |pid| {
                (1e6 * (1.0
                    - gpu.mean(&(Nanos::ZERO..Nanos(u64::MAX)), |it| it.share(pid)).unwrap_or(0.0)))
                    as u64
            };
            let own = newcomers
                .min_by_key(|(_, (pid, user))| (distance(user), idleness(**pid)))
                .map(|(index, _)| index);
            own.map(|index| others.remove(index));
        }
        let describe = |(pid, user): (&u32, &User)| Neighbour {
            pid: *pid,
            name: user.name.clone().filter(|_| pids_match),
            is_graphics: user.is_graphics,
            seen: user.seen_unix_ns.clone(),
        };
        others.into_iter().map(describe).collect()
    }
}
