//! Counters that stand in for the wrappers around a driver's functions.
#![cfg(target_arch = "x86_64")]

use crate::lab::*;

/// Checks the counts, and returns how many of the 100,000 calls went through the wrapper.
fn calls_through_wrapper(function: &str, patch: &str) -> u64 {
    let lab = Lab::new();
    lab.library("loading/wrapped_driver.c", "libcuda.so.1", "-fno-omit-frame-pointer");
    let mut command = lab.preloaded(lab.program("loading/wrapped_user.c", "-l:libcuda.so.1"));
    let output = succeed(command.arg(function).env("CUWHY_PATCH", patch));
    let report = lab.report();
    let call = report.call(function);
    assert_eq!([&call["count"], &call["failed"]], [101_000, 11_000], "{function}");
    stdout(&output).parse().unwrap()
}

#[test]
fn a_counter_does_all_that_a_known_wrapper_would() {
    for function in ["cuCtxGetDevice", "cuDeviceGetAttribute", "cuDeviceGet"] {
        assert!(calls_through_wrapper(function, "1") < 50_000, "{function}");
    }
}

#[test]
fn a_wrapper_is_called_if_it_is_not_known_or_patching_is_off() {
    assert_eq!(calls_through_wrapper("cuDeviceGetCount", "1"), 100_000);
    assert_eq!(calls_through_wrapper("cuCtxGetDevice", "0"), 100_000);
}
