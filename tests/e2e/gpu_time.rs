//! Time on the simulated GPU, and what is said when it cannot be had.

use crate::assert_contains;
use crate::course::scene;
use crate::lab::*;

fn range(entry: &serde_json::Value) -> std::ops::RangeInclusive<u64> {
    number(&entry["gpu_range_ns"][0])..=number(&entry["gpu_range_ns"][1])
}

#[test]
fn steady_and_varying_kernels_are_estimated_from_a_sample() {
    let lab = Lab::new();
    let report = scene(&lab, &["steady", "1000", "200"]);
    let kernel = report.kernel("advance");
    assert!(number(&kernel["gpu_ns"]).abs_diff(200_000_000) < 10_000_000, "{kernel}");
    assert_eq!([&kernel["gpu_timing"], &kernel["occupancy_limit"]], ["sampled", "grid"]);
    assert_eq!(kernel["registers"], 16);
    assert_eq!(kernel["site"]["function"], "launch_busy");
    assert!(
        report
            .list("calls")
            .iter()
            .all(|call| !call["name"].as_str().unwrap().starts_with("cuEvent"))
    );

    let report = scene(&lab, &["varies", "3000"]);
    assert!(
        range(report.kernel("advance")).contains(&(3000 * 119_500)),
        "{}",
        report.kernel("advance")
    );
    assert_eq!(report.coverage("gpu-time"), "full");
}

#[test]
fn a_slow_first_event_after_a_sleep_is_no_part_of_the_kernel() {
    let lab = Lab::new();
    let mut command = lab.launched(&lab.program("course/scenes.c", ""));
    succeed(command.env("CUWHY_SIMULATE", "cold-core").args(["sleeps", "30", "2000", "2000"]));
    let report = lab.report();
    let kernel = report.kernel("advance");
    assert!(number(&kernel["gpu_ns"]).abs_diff(60_000_000) < 10_000_000, "{kernel}");
}

#[test]
fn the_events_go_with_their_context() {
    let report = scene(&Lab::new(), &["reset", "100", "500"]);
    assert_eq!(report.launches(), 110);
    assert_eq!(report.kernel("advance")["gpu_timing"], "sampled");
    assert_eq!(report["failures"], serde_json::json!([]));
}

#[test]
fn what_is_off_or_missing_is_not_shown_as_zero() {
    let lab = Lab::new();
    let program = lab.program("course/scenes.c", "");
    succeed(&mut lab.cuwhy(&["run", "-o", "trace", "--gpu", "off", &program, "steady"]));
    let report = lab.report();
    assert!(report.kernel("advance")["gpu_ns"].is_null() && report["gpu_idle_ns"].is_null());
    assert_eq!(report.coverage("gpu-time"), "none: --gpu is off");
    assert!(report["devices"][0]["use"].is_null());
    assert_contains!(report.coverage("machine"), "none: ");

    lab.clear();
    succeed(lab.launched(&program).arg("steady").env("CUWHY_GPU", "exact"));
    assert_eq!(lab.report().kernel("advance")["gpu_timing"], "sampled");
    assert_contains!(lab.report().coverage("gpu-time"), "partial: times are sampled, because");
}

#[test]
fn memory_goes_with_its_context_and_a_capture_with_its_stream() {
    let lab = Lab::new();
    let report = scene(&lab, &["jobs", "60", "5000"]);
    assert!(number(&report["processes"][0]["peak_device_bytes"]) < 64 << 20);
    assert!(!report.has("device-leak"));
    assert_eq!(scene(&lab, &["abandons"]).kernel("advance")["gpu_timing"], "sampled");
}

#[test]
fn a_program_with_a_profiler_of_its_own_keeps_its_records() {
    let lab = Lab::new();
    lab.library("course/cupti.c", "libcupti.so.13", "");
    let program = lab.program("course/cupti.c", "-l:libcupti.so.13");
    for order in ["early", "late", "backwards"] {
        lab.clear();
        let output = succeed(lab.launched_with(&["--gpu=exact"], &program).arg(order));
        assert_eq!(stdout(&output), "1 buffer\n");
        assert_contains!(lab.report().coverage("gpu-time"), "times are sampled, because");
    }
}
