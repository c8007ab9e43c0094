//! Every call is seen, however it is reached.

use crate::assert_contains;
use crate::lab::*;
use libc::{RTLD_DEEPBIND, RTLD_GLOBAL, RTLD_LAZY, RTLD_NOW};

#[test]
fn a_program_linked_to_the_driver() {
    let lab = Lab::new();
    for flags in ["", "-Wl,-z,now", "-fno-plt", "-fno-pie -no-pie", "-Wl,--hash-style=sysv", "-pg"]
    {
        let report = lab.record(&[&lab.program("launches.c", flags)]);
        assert_eq!(report.kernel("nothing")["launches"], 7, "{flags}");
        assert_eq!(report["simulated"], true);
    }
}

#[test]
fn dlsym_and_both_versions_of_get_proc_address() {
    let lab = Lab::new();
    let report = lab.record(&[&lab.program("loading/lookups.c", "")]);
    assert_eq!(report.call("cuLaunchKernel")["count"], 7);
    assert_eq!(report.call("cuCtxGetDevice")["count"], 2);
    assert_eq!(report.call("cuGetProcAddress")["count"], 7);
}

#[test]
fn a_plugin_loaded_in_every_way() {
    let lab = Lab::new();
    let plugin = lab.library("launches.c", "plugin.so", "");
    for host_flags in ["", "-pg"] {
        let host = lab.program("loading/host.c", host_flags);
        for mode in [RTLD_LAZY, RTLD_NOW, RTLD_NOW | RTLD_GLOBAL, RTLD_NOW | RTLD_DEEPBIND] {
            assert_eq!(
                lab.record(&[&host, &plugin, &mode.to_string(), "1"]).launches(),
                7,
                "{mode}"
            );
        }
    }
}

#[test]
fn a_driver_that_is_unloaded_and_loaded_again() {
    let lab = Lab::new();
    let plugin = lab.library("launches.c", "plugin.so", "");
    let report = lab.record(&[&lab.program("loading/host.c", ""), &plugin, "2", "200"]);
    assert_eq!(report.kernel("nothing")["launches"], 1400);
    assert_eq!(report.coverage("driver"), "full");
}

#[test]
fn a_runtime_comes_and_goes_while_another_thread_makes_queries() {
    let lab = Lab::new();
    lab.library("loading/thin_runtime.c", "libcudart.so.12", "");
    let output = succeed(&mut lab.preloaded(lab.program("loading/busy_host.c", "")));
    let (asked, report) = (stdout(&output).parse::<u64>().unwrap(), lab.report());
    assert_eq!(report.call("cudaGetDevice")["count"], 10_000);
    assert_eq!(report.call("cuCtxGetDevice")["count"], asked + 10_000);
}

#[test]
fn a_driver_that_is_older_and_newer_than_the_table() {
    let lab = Lab::new();
    let program = lab.program("loading/odd_user.c", "");
    // Without its start files a library gives no notice of being loaded.
    for flags in ["", "-nostartfiles"] {
        lab.library("loading/odd_driver.c", "libcuda.so.1", flags);
        let report = lab.record(&[&program]);
        assert_eq!(report.kernel("old()")["launches"], 7);
        assert_eq!(report.call("cuFutureThing")["timed"], 256);
        assert_eq!(report.call("cuLaunchKernelEx")["count"], 1);
        assert_eq!(report.call("cuMemcpy2D")["count"], 1);
        assert_eq!(report["simulated"], false);
    }
}

#[test]
fn a_runtime_call_and_its_driver_calls_are_charged_once() {
    let lab = Lab::new();
    lab.library("loading/thin_runtime.c", "libcudart.so.12", "");
    assert_charged_once(&lab.record(&[&lab.program("loading/thin_user.c", "-l:libcudart.so.12")]));
}

pub fn assert_charged_once(report: &Report) {
    for (name, count, failed) in [
        ("cudaGetDevice", 100_000, 0),
        ("cuCtxGetDevice", 100_000, 0),
        ("cudaLaunchKernel", 1103, 3),
        ("cuLaunchKernel", 1103, 3),
        ("cudaMemcpyAsync", 1002, 2),
        ("cuMemcpyHtoDAsync", 1002, 2),
        ("cudaGetLastError", 3, 0),
        ("cudaSetDevice", 1, 1),
    ] {
        assert_eq!(
            [&report.call(name)["count"], &report.call(name)["failed"]],
            [count, failed],
            "{name}"
        );
    }
    assert_eq!(report.call("cudaMemcpy")["total_ns"], report.call("cuMemcpyHtoD")["total_ns"]);
    assert_eq!(report.launches(), 1100);
    assert_eq!(report["copies"][0]["bytes"], 4004);

    let failures: Vec<_> = report.list("failures").iter().map(|failure| &failure["call"]).collect();
    assert_eq!(failures, ["cudaLaunchKernel", "cudaMemcpyAsync", "cudaSetDevice"]);
    assert_contains!(report["failures"][0]["explanation"], "at most 1024 threads");
    assert!(report["failures"][2]["explanation"].is_null());

    let (outer, inner) =
        (report.call("cudaGetDeviceProperties"), report.call("cuDeviceGetAttribute"));
    assert!(number(&outer["total_ns"]) >= number(&inner["total_ns"]));
    assert!(number(&outer["self_ns"]) < number(&inner["self_ns"]));
    assert_eq!(
        report.call("cudaLaunchKernel")["total_ns"],
        report.call("cuLaunchKernel")["total_ns"]
    );
    assert_eq!(report.finding("hot-query")["evidence"]["call"], "cudaGetDeviceProperties");
    assert!(number(&report.call("cudaGetDevice")["timed"]) < 20_000);
}

#[test]
fn a_process_without_cuda_leaves_no_file() {
    let lab = Lab::new();
    lab.unchanged(&["sh", "-c", "echo hello; ls / >&2"]);
    assert!(!std::fs::exists(lab.trace()).unwrap());
}

#[test]
fn two_copies_of_the_shim_count_each_call_once() {
    let lab = Lab::new();
    let copy = stdout(&succeed(&mut lab.cuwhy(&["lib", "-o", "copy.so"])));
    let both = format!("{}:{}", copy.trim(), *SHIM);
    succeed(lab.preloaded(lab.program("launches.c", "")).env("LD_PRELOAD", both));
    assert_eq!(lab.report().launches(), 7);
}

/// The GPU suite holds the real driver to the same program.
pub fn conform(lab: &Lab) {
    let kernels = source("../../test-apps/src/kernels.ptx");
    lab.record(&[&lab.program("conformance.c", ""), kernels.to_str().unwrap()]);
}

#[test]
fn the_simulated_driver_conforms() {
    conform(&Lab::new());
}
