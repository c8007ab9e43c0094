//! The system's clocks.

use super::thread::SavedErrno;
use crate::live;
use std::time::{SystemTime, UNIX_EPOCH};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::*;
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

fn ns(count: u64, rate: u64) -> u64 {
    (u128::from(count) * 1_000_000_000 / u128::from(rate.max(1))) as u64
}

pub fn monotonic_ns() -> u64 {
    let (mut count, mut rate) = (0, 0);
    // SAFETY: the pointers are valid.
    unsafe { (QueryPerformanceCounter(&mut count), QueryPerformanceFrequency(&mut rate)) };
    ns(count as u64, rate as u64)
}

pub fn unix_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as u64)
}

/// From the thread's cycles, since its times move only every 16 ms. Wine has only the times.
pub fn thread_cpu_ns() -> u64 {
    let (_error, mut cycles) = (SavedErrno::now(), 0);
    // SAFETY: neither has preconditions, and the pointer is valid.
    let (thread, has_cycles) =
        unsafe { (GetCurrentThread(), QueryThreadCycleTime(GetCurrentThread(), &mut cycles) != 0) };
    let header = live::get().and_then(|live| live.header());
    match header.filter(|_| has_cycles && crate::cpu::clock::is_counter()) {
        Some(header) => ns(cycles, header.clock.ticks_per_second.get()),
        None => cuwhy_windows::times(GetThreadTimes, thread).map_or(0, |(_, cpu)| cpu),
    }
}

pub fn process_cpu_ns() -> u64 {
    // SAFETY: it has no preconditions.
    cuwhy_windows::times(GetProcessTimes, unsafe { GetCurrentProcess() }).map_or(0, |(_, cpu)| cpu)
}
