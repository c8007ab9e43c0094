//! Each mistake gets one clear line.

use crate::assert_contains;
use crate::lab::*;
use std::fs;

#[track_caller]
fn refused(lab: &Lab, arguments: &[&str], status: i32, message: &str) {
    let output = lab.cuwhy(arguments).output().unwrap();
    assert_contains!(stderr(&output), message);
    assert_eq!(
        (output.status.code(), stderr(&output).lines().count(), stdout(&output)),
        (Some(status), 1, String::new()),
        "{output:?}"
    );
}

#[test]
fn mistyped_commands() {
    let lab = Lab::new();
    refused(&lab, &["reprot", "x"], 2, "'report'");
    refused(&lab, &["report"], 2, "<DIR>");
    refused(&lab, &["report", "x", "--format", "jsn"], 2, "'json'");
    refused(&lab, &["demo", "console-stal"], 2, "'console-stall'");
    refused(&lab, &["run"], 125, "<CMD>");
    refused(&lab, &["run", "--max-size", "lots", "true"], 125, "such as 64M");
    refused(&lab, &["run", "--max-sise", "1M", "true"], 125, "'--max-size'");
}

#[test]
fn common_slips_get_the_right_command() {
    let lab = Lab::new();
    let program = lab.program("launches.c", "");
    refused(&lab, &["./launches"], 2, "cuwhy run -- ./launches");
    refused(&lab, &["run", "launches"], 127, "write ./launches");
    refused(&lab, &["run", "A=1", &program], 127, "set variables before cuwhy");
    refused(&lab, &["run", "launches | cat"], 127, "sh -c");
    refused(&lab, &["run", "--format", "json", &program], 125, "found; cuwhy report takes it");
    succeed(&mut lab.launched(&program));
    refused(&lab, &["report", "."], 1, "the newest inside it is ./trace");
    succeed(&mut lab.cuwhy(&["report", "trace", "-o", "r.HTML"]));
    assert_contains!(fs::read_to_string(lab.path("r.HTML")).unwrap(), "<html");

    let help = stdout(&succeed(&mut lab.cuwhy(&["check", "--help"])));
    fs::write(lab.path("budget"), help.split_once("optional:").unwrap().1).unwrap();
    let checked = lab.cuwhy(&["check", "trace", "--budget", "budget"]).output().unwrap();
    assert_contains!(stdout(&checked), "worst frame time at most 100 ms");
}

#[test]
fn a_start_script_that_ends_first_is_not_taken_for_a_cpu_program() {
    let lab = Lab::new();
    let script = format!("(sleep 2; {}) >/dev/null 2>&1 &", lab.program("launches.c", ""));
    assert_contains!(stderr(&succeed(lab.launched("sh").args(["-c", &script]))), "still running");
    eventually(|| lab.report().launches() == 7);
}

#[test]
fn a_program_that_failed_is_not_passed() {
    let lab = Lab::new();
    let script = format!("{}; exit 3", lab.program("launches.c", ""));
    lab.launched("sh").args(["-c", &script]).output().unwrap();
    let output = lab.cuwhy(&["check", "trace"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_contains!(stdout(&output), "ended with exit 3");
}

#[test]
fn programs_that_cannot_run_leave_no_folder() {
    let lab = Lab::new();
    fs::write(lab.path("text"), "").unwrap();
    refused(&lab, &["run", "--", "no-such-program"], 127, "no-such-program: command not found");
    refused(&lab, &["run", "--", "./text"], 126, "cannot run ./text: Permission denied");
    succeed(lab.bare("sh").args(["-c", "echo '#!/no/shell' > text; chmod +x text"]));
    refused(&lab, &["run", "--", "./text"], 127, "its interpreter was not found");
    assert_eq!(fs::read_dir(lab.path("")).unwrap().count(), 1);
}

#[test]
fn missing_empty_and_unwritable_folders() {
    let lab = Lab::new();
    fs::create_dir(lab.path("empty")).unwrap();
    refused(&lab, &["report", "missing"], 1, "cannot read the trace folder missing: No such file");
    refused(&lab, &["top", "empty"], 1, "no trace in empty");
    refused(&lab, &["report", "empty"], 1, "no trace in empty");
    refused(
        &lab,
        &["run", "-o", "/proc/trace", "touch", "ran"],
        125,
        "cannot write the trace to /proc/trace",
    );
    refused(
        &lab,
        &["run", "-o", "/proc/self", "touch", "ran"],
        125,
        "cannot write the trace to /proc/self",
    );
    refused(&lab, &["lib", "-o", "/proc/lib.so"], 1, "cannot write /proc/lib.so");
    assert!(!fs::exists(lab.path("ran")).unwrap());
}

#[test]
fn a_trace_is_never_overwritten() {
    let lab = Lab::new();
    let program = lab.program("launches.c", "");
    succeed(&mut lab.launched(&program));
    refused(&lab, &["run", "-o", "trace", &program], 125, "already holds a trace");
    refused(&lab, &["report", "trace", "-o", "trace/run.json"], 1, "part of a trace");
    let export = |format, to| ["export", "trace", "--format", format, "-o", to];
    refused(&lab, &export("perfetto", "trace/run.json"), 1, "part of a trace");
    refused(&lab, &export("parquet", "trace"), 1, "trace is not empty");
    refused(&lab, &export("parquet", "/proc/tables"), 1, "cannot write to /proc/tables");
    refused(&lab, &export("perfetto", "/dev/full"), 1, "No space left");
    assert_eq!(lab.report().launches(), 7);

    // A bare preload adds its processes to the folder, and runs in one second get a folder each.
    succeed(&mut lab.preloaded(&program));
    assert_eq!(lab.report().launches(), 14);
    let folder =
        || stderr(&succeed(&mut lab.cuwhy(&["run", &program]))).lines().last().unwrap().to_string();
    assert_ne!(folder(), folder());
}

#[test]
fn the_json_has_every_field_of_the_contract() {
    let lab = Lab::new();
    succeed(lab.launched("sh").args([
        "-c",
        &format!(
            "{} && {} no-retry",
            lab.program("work/kinds.c", ""),
            lab.program("work/failures.c", "")
        ),
    ]));
    let report = lab.report();
    for (pointer, fields) in [
        ("", "schema simulated wall_ns working_ns system frames console"),
        ("/system", "os cpu cuwhy driver runtime libraries settings"),
        ("/devices/0", "name uuid compute_capability driver_model use performance_state"),
        ("/processes/0", "pid host rank command peak_rss in_flight"),
        ("/calls/0", "name layer count failed timed total_ns self_ns p50_ns p99_ns max_ns"),
        ("/kernels/0", "name launches captured host_ns gpu_ns gpu_timing registers occupancy"),
        ("/graphs/0", "launches kernels gpu_ns"),
        ("/failures/0", "call status status_name count benign"),
        ("/findings/0", "id severity summary evidence lost_ns fix"),
        ("/findings/0/site", "module offset function file line"),
        ("/coverage/0", "area state why"),
    ] {
        for field in fields.split(' ') {
            assert!(report.pointer(&format!("{pointer}/{field}")).is_some(), "{pointer}/{field}");
        }
    }
    assert_eq!(report["schema"], 1);
    assert_eq!(report.list("processes").len(), 2);
}

#[test]
fn a_copy_of_the_binary_is_the_whole_product() {
    let lab = Lab::real();
    succeed(lab.bare("cp").args([CUWHY.to_str().unwrap(), "copy"]));
    let mut command = lab.bare(lab.path("copy"));
    command
        .args(["demo", "failed-call", "--format", "json"])
        .env("XDG_CACHE_HOME", lab.path("cache"));
    assert_eq!(Report::from(&mut command).problems(), ["failed-call"]);
}
