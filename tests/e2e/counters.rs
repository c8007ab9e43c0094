//! Counters that do the work of an exported function in its place.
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

#[test]
fn a_sample_leaves_out_the_cold_way_to_it() {
    let lab = Lab::new();
    lab.library("loading/wrapped_driver.c", "libcuda.so.1", "");
    let program = lab.program("loading/wrapped_user.c", "-l:libcuda.so.1");
    succeed(lab.preloaded(program).args(["cuCtxGetDevice", "cold"]));
    let report = lab.report();
    let call = report.call("cuCtxGetDevice");
    assert_eq!(call["count"], 2_000_000);
    assert!(number(&call["total_ns"]) < 2_000_000 * 400, "{call}");
}

/// Checks the counts, and returns how many of 100,000 usual calls went through the original.
fn calls_through_original(function: &str, patch: &str) -> u64 {
    let lab = Lab::new();
    lab.library("loading/routed_runtime.c", "libcudart.so.12", "-fno-omit-frame-pointer");
    let program = lab.program("loading/routed_user.c", "-O2 -fPIC -l:libcudart.so.12");
    let output = stdout(&succeed(lab.preloaded(program).arg(function).env("CUWHY_PATCH", patch)));
    let (early, through_original) = output.split_once(' ').unwrap();
    let (early, report) = (early.parse::<u64>().unwrap(), lab.report());
    let call = report.call(function);
    // Reading the last error is not a failure.
    let failed = if function.ends_with("LastError") { 0 } else { early / 10 + 12_100 };
    assert_eq!([&call["count"], &call["failed"]], [early + 103_000, failed]);
    assert_eq!(report.call("cuCtxGetDevice")["count"], 90_900 + 1000);
    through_original.parse().unwrap()
}

#[test]
fn a_counter_takes_a_runtimes_usual_route_and_leaves_it_for_the_others() {
    assert!(calls_through_original("cudaGetDevice", "1") < 50_000);
}

#[test]
fn a_runtime_is_called_if_its_route_cannot_be_copied_or_patching_is_off() {
    for function in ["cudaStreamIsCapturing", "cudaPeekAtLastError"] {
        assert_eq!(calls_through_original(function, "1"), 100_000, "{function}");
    }
    assert_eq!(calls_through_original("cudaGetDevice", "0"), 100_000);
}
