//! As much of NVML as cuwhy reads. It runs in cuwhy's own process, whose children are the GPU's users.

use crate::device::DEVICES;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const INSUFFICIENT_SIZE: u32 = 7;
const FULL_CLOCK_MHZ: u32 = 1980;
const SW_THERMAL_SLOWDOWN: u64 = 0x20;

static IS_HOT: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
extern "C" fn cuwhy_simulate_heat(is_hot: bool) {
    IS_HOT.store(is_hot, Relaxed);
}

/// Functions that write one value through their last argument.
macro_rules! getters {
    ($($name:ident($($argument:tt: $type:ty),*) -> $result:ty = $value:expr;)*) => { $(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type,)* result: *mut $result) -> u32 {
            // SAFETY: NVML's callers pass a valid pointer.
            unsafe { result.write($value) };
            0
        }
    )* };
}

getters! {
    nvmlDeviceGetCount_v2() -> u32 = DEVICES;
    nvmlDeviceGetHandleByIndex_v2(index: u32) -> usize = index as usize + 1;
    nvmlDeviceGetUUID(device: usize) -> [u8; 41] = uuid(device);
    nvmlDeviceGetUtilizationRates(device: usize) -> [u32; 2] = [if users(device).is_empty() { 0 } else { 100 }, 0];
    nvmlDeviceGetMaxClockInfo(_: usize, _: u32) -> u32 = FULL_CLOCK_MHZ;
    nvmlDeviceGetClockInfo(_: usize, _: u32) -> u32 = FULL_CLOCK_MHZ >> u32::from(IS_HOT.load(Relaxed));
    nvmlDeviceGetCurrentClocksThrottleReasons(_: usize) -> u64 = SW_THERMAL_SLOWDOWN * u64::from(IS_HOT.load(Relaxed));
    nvmlDeviceGetPerformanceState(_: usize) -> u32 = 0;
    nvmlDeviceGetCurrPcieLinkGeneration(_: usize) -> u32 = 5;
    nvmlDeviceGetMaxPcieLinkGeneration(_: usize) -> u32 = 5;
    nvmlDeviceGetCurrPcieLinkWidth(_: usize) -> u32 = 16;
    nvmlDeviceGetMaxPcieLinkWidth(_: usize) -> u32 = 16;
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> u32 {
    0
}

/// The driver's is sixteen bytes of the device's number plus one.
fn uuid(device: usize) -> [u8; 41] {
    let groups = [4, 2, 2, 2, 6].map(|bytes| format!("{device:02x}").repeat(bytes));
    format!("GPU-{}\0", groups.join("-")).as_bytes().try_into().unwrap_or([0; _])
}

#[cfg(unix)]
fn children() -> Vec<u32> {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

#[cfg(windows)]
fn children() -> Vec<u32> {
    let all = cuwhy_windows::processes::all().into_iter();
    all.filter(|it| it.is_child_of(std::process::id()) && it.name != "conhost.exe")
        .map(|it| it.pid)
        .collect()
}

fn users(device: usize) -> Vec<u32> {
    if device == 1 { children() } else { Vec::new() }
}

/// # Safety
/// `count` must be valid, and `list` null or that long.
unsafe fn fill<T>(list: *mut T, count: *mut u32, entries: Vec<T>) -> u32 {
    // SAFETY: as the caller promises.
    unsafe {
        if count.replace(entries.len() as u32) < entries.len() as u32 {
            return INSUFFICIENT_SIZE;
        }
        entries.into_iter().enumerate().for_each(|(index, entry)| list.add(index).write(entry));
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetComputeRunningProcesses_v3(
    device: usize,
    count: *mut u32,
    list: *mut [u64; 3],
) -> u32 {
    // SAFETY: NVML's callers pass such a list.
    unsafe {
        fill(list, count, users(device).into_iter().map(|pid| [pid.into(), 0, u64::MAX]).collect())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetProcessUtilization(
    device: usize,
    list: *mut [u64; 4],
    count: *mut u32,
    since: u64,
) -> u32 {
    let users = users(device);
    let sample = |pid: &u32| [(*pid).into(), since + 1, 100 / users.len() as u64, 0];
    // SAFETY: NVML's callers pass such a list.
    unsafe { fill(list, count, users.iter().map(sample).collect()) }
}
