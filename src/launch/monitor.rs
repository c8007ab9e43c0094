//! Reads NVML on a thread of its own while the program runs.

use super::os::{NVML_NAME, tree};
use crate::trace::machine::{Gpu, Link, Machine, Period, User};
use crate::units::Nanos;
use nvml_wrapper::bitmasks::device::ThrottleReasons as Reasons;
use nvml_wrapper::enum_wrappers::device::{Clock, PerformanceState};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

/// NVML samples five times a second. Reading faster at first catches short-lived processes.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const FIRST_LOOK_BACK: Nanos = Nanos::millis(500);
/// When there are this many, the shortest neighbours merge.
const MOST_PERIODS: usize = 256;
const MOST_USERS: usize = 256;
const MOST_ANCESTORS: usize = 64;
const UNANSWERED: &str = "the program ended before NVML had answered";

/// The thread ends when this is dropped. Nothing waits for it, since NVML can hang with the GPU.
pub struct Monitor(Arc<Mutex<Machine>>);

impl Monitor {
    /// `root` is the recorded command, and `library` stands in for the system's NVML.
    pub fn start(root: Option<u32>, library: Option<PathBuf>) -> Self {
        let has_host_pids = tree::has_host_pids();
        let missing = Some(UNANSWERED.into());
        let machine =
            Arc::new(Mutex::new(Machine { missing, has_host_pids, ..Machine::default() }));
        let shared = Arc::downgrade(&machine);
        let _no_thread = std::thread::Builder::new().spawn(move || {
            if let Err(error) = watch(root, library.unwrap_or(NVML_NAME.into()), &shared) {
                let why = match error {
                    NvmlError::LibloadingError(_) => format!("{NVML_NAME} was not found"),
                    error => format!("NVML did not start: {error}"),
                };
                update(&shared, |machine| machine.missing = Some(why));
            }
        });
        Self(machine)
    }

    pub fn once_it_has_answered(&self, patience: Duration) -> Machine {
        let began = Instant::now();
        while self.so_far().missing.as_deref() == Some(UNANSWERED) && began.elapsed() < patience {
            std::thread::sleep(FIRST_PAUSE / 10);
        }
        self.so_far()
    }

    pub fn so_far(&self) -> Machine {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn update(shared: &Weak<Mutex<Machine>>, change: impl FnOnce(&mut Machine)) -> Option<()> {
    change(&mut shared.upgrade()?.lock().unwrap_or_else(PoisonError::into_inner));
    Some(())
}

fn watch(
    root: Option<u32>,
    library: PathBuf,
    shared: &Weak<Mutex<Machine>>,
) -> Result<(), NvmlError> {
    let mut since = Nanos::now() - FIRST_LOOK_BACK;
    // Shutting it down could hold up cuwhy's exit.
    let nvml = std::mem::ManuallyDrop::new(Nvml::builder().lib_path(library.as_os_str()).init()?);
    let devices: Vec<_> =
        (0..nvml.device_count()?).filter_map(|index| nvml.device_by_index(index).ok()).collect();
    let mut gpus: Vec<_> = devices.iter().map(describe).collect();
    let (driver, mut pause) = (nvml.sys_driver_version().ok(), FIRST_PAUSE);
    loop {
        let span = std::mem::replace(&mut since, Nanos::now())..since;
        for (device, gpu) in devices.iter().zip(&mut gpus) {
            note_users(device, gpu, root, span.end);
            add_period(gpu, read(device, span.clone()));
        }
        let publish = |it: &mut Machine| {
            (it.missing, it.driver, it.gpus) = (None, driver.clone(), gpus.clone())
        };
        if update(shared, publish).is_none() {
            return Ok(());
        }
        std::thread::sleep(pause);
        pause = (pause * 9 / 8).min(LONGEST_PAUSE);
    }
}

fn link(generation: Result<u32, NvmlError>, lanes: Result<u32, NvmlError>) -> Option<Link> {
    Some(Link { generation: generation.ok()?, lanes: lanes.ok()? })
}

fn describe(device: &Device) -> Gpu {
    let limits =
        device.enforced_power_limit().ok().zip(device.power_management_limit_default().ok());
    Gpu {
        uuid: device.uuid().unwrap_or_default(),
        max_clock_mhz: device.max_clock_info(Clock::SM).ok(),
        power_limit_watts: limits.map(|(limit, default)| (limit / 1000, default / 1000)),
        widest_link: link(device.max_pcie_link_gen(), device.max_pcie_link_width()),
        ..Gpu::default()
    }
}

fn read(device: &Device, span: std::ops::Range<Nanos>) -> Period {
    let reasons = device.current_throttle_reasons().ok();
    let held_by = |some: Reasons| reasons.map(|all| f64::from(all.intersects(some)));
    // With no sample since the last reading there is nothing to say of the shares.
    let samples =
        device.process_utilization_stats(span.start.0 / 1000).ok().filter(|it| !it.is_empty());
    let state = device.performance_state().ok().filter(|state| *state != PerformanceState::Unknown);
    let busy = device.utilization_rates().ok().map(|rates| f64::from(rates.gpu) / 100.0);
    let shares = samples.map(|all| {
        all.iter()
            .filter(|it| it.pid != 0)
            .map(|it| (it.pid, f64::from(it.sm_util) / 100.0))
            .collect()
    });
    Period {
        start_unix_ns: span.start,
        end_unix_ns: span.end,
        busy,
        clock_mhz: device.clock_info(Clock::SM).ok().map(f64::from),
        performance_state: state.map(|state| f64::from(state.as_c())),
        held_by_power: held_by(Reasons::SW_POWER_CAP),
        held_by_heat: held_by(
            Reasons::HW_SLOWDOWN
                | Reasons::SW_THERMAL_SLOWDOWN
                | Reasons::HW_THERMAL_SLOWDOWN
                | Reasons::HW_POWER_BRAKE_SLOWDOWN,
        ),
        link: link(device.current_pcie_link_gen(), device.current_pcie_link_width()),
        shares: shares.or((busy == Some(0.0)).then(BTreeMap::new)),
    }
}

fn note_users(device: &Device, gpu: &mut Gpu, root: Option<u32>, now: Nanos) {
    let lists =
        [(device.running_compute_processes(), false), (device.running_graphics_processes(), true)];
    for (list, is_graphics) in lists {
        for pid in list.unwrap_or_default().into_iter().map(|process| process.pid) {
            if gpu.users.len() == MOST_USERS && !gpu.users.contains_key(&pid) {
                let briefest = gpu
                    .users
                    .iter()
                    .min_by_key(|(_, it)| it.seen_unix_ns.end - it.seen_unix_ns.start);
                briefest.map(|(pid, _)| *pid).and_then(|pid| gpu.users.remove(&pid));
            }
            let was_first = gpu.periods.is_empty();
            let new = || {
                let parent = |pid: &u32| tree::name_and_parent(*pid)?.1;
                let mut lineage = std::iter::successors(Some(pid), parent).take(MOST_ANCESTORS);
                let name = tree::name_and_parent(pid).map(|(name, _)| name);
                // cuwhy itself holds no context, but `demo` has started the driver.
                let is_ours = pid == std::process::id() || lineage.any(|pid| Some(pid) == root);
                User { name, is_graphics, is_ours, was_first, seen_unix_ns: now..now }
            };
            gpu.users.entry(pid).or_insert_with(new).seen_unix_ns.end = now;
        }
    }
}

fn add_period(gpu: &mut Gpu, period: Period) {
    gpu.periods.push(period);
    let length =
        |index: &usize| gpu.periods[*index].end_unix_ns - gpu.periods[*index - 1].start_unix_ns;
    if let Some(index) =
        (1..gpu.periods.len()).min_by_key(length).filter(|_| gpu.periods.len() > MOST_PERIODS)
    {
        let later = gpu.periods.remove(index);
        gpu.periods[index - 1].absorb(later, |pid| gpu.users.contains_key(&pid));
    }
}

impl Period {
    fn absorb(&mut self, later: Self, is_known: impl Fn(u32) -> bool) {
        let weight = (later.end_unix_ns - later.start_unix_ns)
            .share_of(later.end_unix_ns - self.start_unix_ns);
        let mix = |own: f64, other: f64| own + (other - own) * weight;
        let mean = |own: Option<f64>, other| {
            own.zip(other).map(|(own, other)| mix(own, other)).or(own).or(other)
        };
        let shares = self.shares.as_ref().zip(later.shares.as_ref()).map(|(own, other)| {
            let share = |shares: &BTreeMap<u32, f64>, pid| shares.get(pid).copied().unwrap_or(0.0);
            let pids = own.keys().chain(other.keys()).filter(|pid| is_known(**pid));
            pids.map(|pid| (*pid, mix(share(own, pid), share(other, pid)))).collect()
        });
        *self = Self {
            start_unix_ns: self.start_unix_ns,
            end_unix_ns: later.end_unix_ns,
            busy: mean(self.busy, later.busy),
            clock_mhz: mean(self.clock_mhz, later.clock_mhz),
            performance_state: mean(self.performance_state, later.performance_state),
            held_by_power: mean(self.held_by_power, later.held_by_power),
            held_by_heat: mean(self.held_by_heat, later.held_by_heat),
            link: self.link.max(later.link),
            shares: shares.or(self.shares.take()).or(later.shares),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_means_in_bounded_space() {
        let mut gpu = Gpu::default();
        for index in 0..2000 {
            let (start_unix_ns, end_unix_ns) = (Nanos(index * 100), Nanos(index * 100 + 100));
            add_period(
                &mut gpu,
                Period {
                    start_unix_ns,
                    end_unix_ns,
                    busy: Some(f64::from(index % 4 == 0)),
                    ..Period::default()
                },
            );
        }
        assert_eq!(gpu.periods.len(), MOST_PERIODS);
        assert!((gpu.mean(&(Nanos(0)..Nanos(200_000)), |it| it.busy).unwrap() - 0.25).abs() < 1e-9);
    }
}
