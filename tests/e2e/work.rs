//! Launches, copies and failures are described as they happened.

use crate::assert_contains;
use crate::lab::*;
use serde_json::json;

#[test]
fn every_kind_of_launch_has_its_name_and_shape() {
    let lab = Lab::new();
    let report = lab.record(&[&lab.program("work/kinds.c", "")]);
    let shapes = &report.kernel("void scale<float>(float*)")["shapes"];
    for (index, expected) in
        [json!([[7, 6, 5], [4, 3, 2], 64, 3]), json!([[2, 1, 1], [64, 1, 1], 0, 2])]
            .iter()
            .enumerate()
    {
        assert_eq!(
            json!(
                ["grid", "block", "dynamic_shared_bytes", "launches"]
                    .map(|key| &shapes[index][key])
            ),
            *expected
        );
    }
    assert_eq!(
        [&report.kernel("nothing")["launches"], &report.kernel("nothing")["captured"]],
        [1, 4]
    );
    assert_eq!(report["graphs"][0]["launches"], 5);
    assert_eq!([&report.kernel("before")["launches"], &report.kernel("after")["launches"]], [1, 2]);
    assert_eq!(report.kernel("elsewhere")["devices"], json!([1]));
    assert_eq!(report.list("devices").len(), 2);
    assert_eq!(report.entry("copies", "direction", "to_device")["bytes"], 1000 + 5050);
    assert_eq!(report.call("cuMemsetD8Async")["count"], 100);
    assert_eq!(report.entry("copies", "direction", "to_host")["bytes"], 30);
    assert_eq!(report.call("cuMemAlloc")["count"], 1);
    assert_eq!(report["failures"], json!([]));
}

#[test]
fn work_in_a_stream_of_another_device_is_that_devices() {
    let lab = Lab::new();
    let report = lab.record(&[&lab.program("work/two_devices.c", "")]);
    assert_eq!(report.kernel("abroad")["devices"], json!([1]));
    assert_eq!(report.kernel("at_home")["devices"], json!([0]));
    assert_eq!(report.launches(), 200);
}

#[test]
fn probes_polls_and_retries_are_not_errors() {
    let lab = Lab::new();
    let report = lab.record(&[&lab.program("work/failures.c", ""), "retry"]);
    assert!(!report.has("failed-call"));
    assert_eq!(report.call("cuStreamQuery")["failed"], 0);
    for call in ["cuCtxGetDevice", "cuMemAlloc"] {
        assert_eq!(report.entry("failures", "call", call)["benign"], true);
    }
}

#[test]
fn an_allocation_that_stays_failed_is_an_error() {
    let lab = Lab::new();
    let report = lab.record(&[&lab.program("work/failures.c", ""), "no-retry"]);
    let finding = report.finding("failed-call");
    assert_eq!(finding["evidence"]["status_name"], "CUDA_ERROR_OUT_OF_MEMORY");
    assert_eq!(finding["evidence"]["bytes"], 9u64 << 30);
    assert_eq!(finding["site"]["function"], "main");
    assert_contains!(finding["site"]["file"], "failures.c");
}

#[test]
fn the_same_probe_is_an_error_in_a_program_and_not_in_a_library() {
    let lab = Lab::new();
    assert!(lab.record(&[&lab.program("work/failures.c", ""), "probe"]).has("failed-call"));
    let library = lab.library("work/failures.c", "libcublas.so.13", "");
    let report = lab.record(&[&lab.program("loading/host.c", ""), &library, "2", "1"]);
    assert_eq!(report["failures"][0]["benign"], true);
    assert!(!report.has("failed-call"));
}

#[test]
fn repeats_of_a_sticky_error_are_echoes() {
    let lab = Lab::new();
    let report = lab.record(&[&lab.program("work/failures.c", ""), "fault"]);
    let real: Vec<_> =
        report.list("failures").iter().filter(|failure| failure["benign"] == false).collect();
    assert_eq!(
        json!(real.iter().map(|it| [&it["call"], &it["count"]]).collect::<Vec<_>>()),
        json!([["cuCtxSynchronize", 1]])
    );
    assert_eq!(report.call("cuLaunchKernel")["failed"], 5);
    assert_eq!(report.problems().len(), 1);
}

#[test]
fn names_from_the_program_stay_text() {
    let lab = Lab::new();
    let output =
        succeed(lab.launched(&lab.program("work/hostile_name.c", "")).arg("\x1b]0;title\x07"));
    assert_contains!(stderr(&output), "evil\\u{1b}[2J");
    assert!(!stderr(&output).chars().any(|character| character.is_control() && character != '\n'));
}

#[test]
fn a_trace_names_its_sites_after_the_program_is_gone() {
    let lab = Lab::new();
    let program = lab.program("work/failures.c", "");
    succeed(lab.launched(&program).arg("no-retry"));
    let before = lab.report().finding("failed-call")["site"].clone();
    std::fs::remove_file(program).unwrap();
    assert!(before["line"].is_u64());
    assert_eq!(lab.report().finding("failed-call")["site"], before);
}
