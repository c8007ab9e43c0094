//! Whatever happens to the program or its folder, it never notices, and what was recorded stays.

use crate::assert_contains;
use crate::lab::*;
use std::fs;
use std::process::Child;
use std::time::Duration;

#[test]
fn a_crash_an_abrupt_exit_and_an_exec_lose_nothing() {
    let lab = Lab::new();
    let program = lab.program("faults/endings.c", "");
    for (way, launches) in [("crash", 5000), ("abort", 5000), ("_exit", 5000), ("exec", 10_000)] {
        assert!(!lab.unchanged(&[&program, way]).status.success());
        let report = lab.report();
        assert_eq!(report.launches(), launches, "{way}");
        assert_eq!(report["processes"][0]["state"], "stopped");
        assert!(number(&report["processes"][0]["timeline"]["events"]) >= 5000);
    }
}

#[test]
fn a_hung_program_shows_the_call_that_it_is_in() {
    let lab = Lab::new();
    let (mut child, _) = start(lab.preloaded(lab.program("faults/endings.c", "")).arg("hang"));
    eventually(|| lab.report()["processes"][0]["in_flight"][0]["call"] == "cuCtxSynchronize");
    let process = lab.report()["processes"][0].clone();
    assert_eq!(process["state"], "running");
    assert!(number(&process["in_flight"][0]["elapsed_ns"]) > 0);
    child.kill().unwrap();
    child.wait().unwrap();
    // Nobody saw when it died.
    assert!(lab.report()["processes"][0]["in_flight"][0]["elapsed_ns"].is_null());
}

fn start_endless(lab: &Lab, program: &str) -> Child {
    lab.clear();
    fs::write(lab.path("counts"), [0; 24]).unwrap();
    start(lab.preloaded(program).arg("counts").env("CUWHY_MAX_SIZE", "1M")).0
}

fn launches_made(lab: &Lab) -> u64 {
    fs::read(lab.path("counts"))
        .unwrap()
        .as_chunks()
        .0
        .iter()
        .map(|word| u64::from_ne_bytes(*word))
        .sum()
}

#[test]
fn sigkill_at_any_moment_loses_nothing() {
    let lab = Lab::new();
    let program = lab.program("faults/endless.c", "");
    for round in 0..if crate::scale::is_long() { 500 } else { 30 } {
        let mut child = start_endless(&lab, &program);
        std::thread::sleep(Duration::from_micros(round * 7919 % 30_000));
        child.kill().unwrap();
        child.wait().unwrap();
        // Each thread may have been killed between a launch and its own count of it.
        let (report, made) = (lab.report(), launches_made(&lab));
        assert!((made..=made + 3).contains(&report.launches()), "{} of {made}", report.launches());
        assert_eq!(report.coverage("totals"), "full");
    }
}

#[test]
fn a_report_can_be_read_while_the_program_writes() {
    let lab = Lab::new();
    let mut child = start_endless(&lab, &lab.program("faults/endless.c", ""));
    let seen: Vec<_> =
        (0..30).map(|_| (launches_made(&lab), lab.report(), launches_made(&lab))).collect();
    assert!(child.try_wait().unwrap().is_none());
    child.kill().unwrap();
    child.wait().unwrap();
    for (before, report, after) in seen {
        assert!((before..=after + 3).contains(&report.launches()));
        assert_eq!(report.coverage("totals"), "full");
        assert_contains!(report.coverage("processes"), "still running");
    }
}

/// What `midway.c` must leave when its trace could not grow.
#[track_caller]
pub fn assert_totals_are_whole(report: &Report) {
    assert_eq!(
        [&report.kernel("nothing")["launches"], &report.kernel("late")["launches"]],
        [300_001, 1]
    );
    assert_eq!(report.coverage("totals"), "full");
    assert_contains!(report.coverage("timeline"), "could not grow");
}

#[test]
fn a_file_size_limit_ends_the_timeline_and_not_the_totals() {
    let lab = Lab::new();
    let program = lab.program("faults/midway.c", "");
    let limited =
        |kib: u32| lab.unchanged(&["bash", "-c", &format!("ulimit -f {kib}; exec {program} true")]);
    assert_eq!(stdout(&limited(700)), "done\n");
    assert_totals_are_whole(&lab.report());

    assert_eq!(stdout(&limited(100)), "done\n");
    let report = lab.report();
    assert_eq!(report.call("cuLaunchKernel")["count"], 300_002);
    assert!(report.call("cuLaunchKernel")["total_ns"].is_null());
    assert_contains!(report.coverage("totals"), "counted but not timed");

    assert_eq!(stdout(&limited(0)), "done\n");
    assert_contains!(stderr(&lab.cuwhy(&["report", "trace"]).output().unwrap()), "ulimit -f");
}

#[test]
fn the_folder_can_be_moved_or_deleted() {
    let lab = Lab::new();
    let program = lab.program("faults/midway.c", "");
    assert_eq!(stdout(&lab.unchanged(&[&program, "rm -rf trace"])), "done\n");
    succeed(lab.preloaded(&program).arg("mv trace moved"));
    fs::rename(lab.path("moved"), lab.trace()).unwrap();
    assert_totals_are_whole(&lab.report());

    lab.clear();
    let output = succeed(lab.launched(&program).arg("rm -rf trace"));
    assert_contains!(stderr(&output), "cannot read the trace folder");
}

#[test]
fn a_folder_that_cannot_be_made_changes_nothing() {
    let lab = Lab::new();
    let program = lab.program("faults/midway.c", "");
    let output = succeed(lab.preloaded(&program).arg("true").env("CUWHY_DIR", "/proc/trace"));
    assert_eq!((stdout(&output), stderr(&output)), ("done\n".into(), String::new()));
}

#[test]
fn limits_on_address_space_and_descriptors() {
    let lab = Lab::new();
    let program = lab.program("faults/limits.c", "");
    assert_eq!(lab.record(&[&program, "address-space"]).launches(), 100);
    let report = lab.record(&[&program, "descriptors"]);
    assert!(report.launches() > 0);
    assert_contains!(report.coverage("totals"), "no descriptor was free");
}
