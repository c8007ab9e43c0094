//! The ways in which preloaded libraries have broken programs. Each runs bare and under the shim,
//! with the same output and status.

use crate::assert_contains;
use crate::lab::*;
use std::os::unix::process::ExitStatusExt;

fn hazard(lab: &Lab, name: &str, flags: &str) -> String {
    lab.program(&format!("hazards/{name}.c"), flags)
}

#[test]
fn dlsym_keeps_its_caller_and_dlerror() {
    let lab = Lab::new();
    for (name, number) in [("first", 1), ("second", 2), ("third", 3)] {
        let flags =
            format!("-DPLUGIN={number} {}", if number < 3 { "-Dsees_itself=unused" } else { "" });
        lab.library("hazards/dlsym.c", &format!("lib{name}.so"), &flags);
    }
    let output = lab.unchanged(&[&hazard(&lab, "dlsym", "-Wl,--no-as-needed -lfirst -lsecond")]);
    assert_contains!(stdout(&output), "next: 2\ndefault: 1\nclean: yes\n");
    assert_contains!(stdout(&output), "undefined symbol: cuNoSuchFunction");
}

#[test]
fn names_that_only_look_like_cuda() {
    let lab = Lab::new();
    lab.library("hazards/lookalikes.c", "libother.so", "");
    let report = lab.record(&[&hazard(&lab, "lookalikes", "-lother")]);
    assert_eq!(report.list("calls").len(), 6);
}

#[test]
fn a_driver_in_two_layers() {
    let lab = Lab::new();
    let program = lab.program("launches.c", "");
    std::fs::copy(format!("{}/libcuda.so.1", *SIMULATED), lab.path("libcuda.so.1.1")).unwrap();
    let inner = format!("-DINNER=\"{}\"", lab.path("libcuda.so.1.1"));
    lab.library("hazards/two_layer_driver.c", "libcuda.so.1", &inner);
    let report = lab.record(&[&program]);
    assert_eq!([&report.call("cuInit")["count"], &report.kernel("nothing")["launches"]], [1, 7]);
}

#[test]
fn dlopen_keeps_the_callers_origin() {
    let lab = Lab::new();
    lab.library("launches.c", "plugins/deeper/libneighbour.so", "");
    let plugin = lab.library("hazards/origin.c", "plugins/plugin.so", "-Wl,-rpath,$ORIGIN/deeper");
    assert_eq!(lab.record(&[&lab.program("loading/host.c", ""), &plugin, "2", "1"]).launches(), 7);
}

#[test]
fn two_runtimes_keep_their_symbol_versions() {
    let lab = Lab::new();
    for version in [12, 13] {
        std::fs::write(lab.path("versions"), format!("V{version} {{ global: *; }};")).unwrap();
        let name = format!("libcudart.so.{version}");
        lab.library(
            "hazards/versions.c",
            &name,
            &format!("-DVERSION={version} -Wl,--version-script=versions,-soname,{name}"),
        );
    }
    lab.library("hazards/versions.c", "libplugin.so", "-l:libcudart.so.12");
    let output = lab.unchanged(&[&hazard(&lab, "versions", "-l:libcudart.so.13 -lplugin")]);
    assert_eq!(stdout(&output), "plugin: 12\nprogram: 13\nby version: 12\n");
    assert_eq!(lab.report().call("cudaRuntimeGetVersion")["count"], 3);
}

#[test]
fn the_shim_needs_only_libc_and_nothing_private_in_it() {
    let dynamic = stdout(&succeed(Lab::new().bare("readelf").args(["-dV", &SHIM])));
    assert!(
        dynamic
            .lines()
            .filter(|line| line.contains("NEEDED"))
            .all(|line| line.contains("libc.so.6")),
        "{dynamic}"
    );
    assert!(!dynamic.contains("GLIBC_PRIVATE"));
}

#[test]
fn a_probe_for_cuda_finds_none() {
    let lab = Lab::new();
    let program = lab.compile("cc", "hazards/weak_probe.c", "program", "-fPIC -ldl");
    assert_eq!(stdout(&lab.unchanged(&[&program])), "1 1 1\n");
}

#[test]
fn export_tables_are_left_alone() {
    let lab = Lab::new();
    lab.library("hazards/export_table.c", "libcuda.so.1", "");
    let program = hazard(&lab, "export_table", "-l:libcuda.so.1");
    assert_eq!(stdout(&lab.unchanged(&[&program])), "1\n");
    assert_eq!(lab.report().call("cuGetExportTable")["count"], 1);
}

#[test]
fn arguments_that_the_driver_refuses_are_not_read() {
    let lab = Lab::new();
    let report = lab.record(&[&hazard(&lab, "bad_arguments", "-w")]);
    assert_eq!(report.call("cuLaunchKernel")["failed"], 3);
}

#[test]
fn a_capture_on_another_thread_survives() {
    let lab = Lab::new();
    assert_eq!(stdout(&lab.unchanged(&[&hazard(&lab, "capture", "")])), "0\n");
    let report = lab.report();
    assert_eq!(
        [&report.kernel("nothing")["captured"], &report.kernel("advance")["launches"]],
        [100, 3001]
    );
}

#[test]
fn a_capture_begun_by_a_thread_that_cannot_be_recorded_survives() {
    let lab = Lab::new();
    let script = format!("ulimit -f 1024; exec {}", hazard(&lab, "slotless", ""));
    assert_eq!(stdout(&lab.unchanged(&["sh", "-c", &script])), "0 0\n");
    assert_eq!(lab.report().kernel("nothing")["captured"], 1);
}

#[test]
fn cupti_is_left_free_for_other_tools() {
    let lab = Lab::new();
    let program = lab.program("launches.c", "");
    let searches = stderr(&succeed(lab.preloaded(program).env("LD_DEBUG", "libs")));
    assert!(searches.contains("libcuda.so.1") && !searches.contains("cupti"));
}

#[test]
fn an_allocator_that_is_starting_is_not_entered_again() {
    let lab = Lab::new();
    assert_eq!(lab.record(&[&hazard(&lab, "allocator", "-fno-builtin")]).launches(), 7);
}

#[test]
fn each_kind_of_child_keeps_out_of_its_parents_trace() {
    let lab = Lab::new();
    let report = lab.record(&[&hazard(&lab, "forks", "")]);
    assert_eq!(report.list("processes").len(), 32);
    assert_eq!(report.launches(), 7 + 3 + 30 * 2);
    let parent = lab.path(&format!("trace/{}-", report["processes"][0]["pid"]));
    let file = lab
        .trace_files()
        .into_iter()
        .find(|file| file.to_str().unwrap().starts_with(&parent))
        .unwrap();
    let parent =
        Report::from(&mut lab.cuwhy(&["report", file.to_str().unwrap(), "--format", "json"]));
    assert_eq!((parent.launches(), number(&parent["console"][0]["writes"])), (7, 1));
}

#[test]
fn descriptors_threads_and_signals_are_the_programs() {
    let lab = Lab::new();
    let report = lab.record(&[&hazard(&lab, "descriptors", "")]);
    assert_eq!((report.launches(), report.coverage("timeline")), (100_000, "full".into()));
}

#[test]
fn a_child_that_lost_its_variables_runs_and_is_named() {
    let lab = Lab::new();
    let program = hazard(&lab, "invisible", "");
    for (scrub, why) in [("-i", "LD_PRELOAD was removed"), ("-uCUWHY_DIR", "CUWHY_DIR was removed")]
    {
        assert_eq!(lab.unchanged(&["env", scrub, &program]).status.code(), Some(4));
        lab.launched("sh").args(["-c", &format!("env {scrub} {program}; true")]).output().unwrap();
        assert_contains!(lab.report().coverage("processes"), format!("invisible: {why}"));
    }
}

/// Directly and as a child, the program runs unchanged and the report says why it saw nothing.
pub fn assert_unobserved(lab: &Lab, program: &str, why: &str) {
    assert_eq!(stdout(&lab.unchanged(&[program])), "hello\n");
    for words in [&[program][..], &["sh", "-c", &format!("{program}; exit $?")]] {
        lab.clear();
        assert_eq!(
            lab.launched(words[0]).args(&words[1..]).output().unwrap().status.code(),
            Some(4)
        );
        let report = lab.report();
        assert_contains!(report.coverage("processes"), why);
        assert_contains!(report.finding("no-gpu-work")["details"], why);
        assert!(report["working_ns"].is_null());
    }
}

#[test]
fn a_static_program_is_reported_as_unseen() {
    let lab = Lab::new();
    assert_unobserved(
        &lab,
        &lab.compile("cc", "hazards/invisible.c", "program", "-static"),
        "statically linked",
    );
}

#[test]
fn small_stacks_late_destructors_and_cancellation() {
    let lab = Lab::new();
    let output = lab.unchanged(&[&hazard(&lab, "threads", "-fexceptions")]);
    assert_eq!(stderr(&output), "alone: 0\ncancelled in write\ncancelled in fwrite\n");
    assert_eq!(lab.report().launches(), 10 * 5);
}

#[test]
fn calls_before_main_after_exit_and_under_signals() {
    let lab = Lab::new();
    lab.library("hazards/odd_moments.c", "libearly.so", "");
    let report = lab.record(&[&hazard(&lab, "odd_moments", "-Wl,--no-as-needed -learly")]);
    assert_eq!(report.launches(), 1_000_005);
    assert_eq!(report["console"][0]["writes"], 2000);
}

#[test]
fn results_and_errno_are_untouched() {
    let lab = Lab::new();
    let output = lab.unchanged(&[&hazard(&lab, "results", "")]);
    assert_contains!(stdout(&output), "fflush(stdout): -1, 28");
    assert_eq!(output.status.signal(), Some(libc::SIGPIPE));
}

#[test]
fn another_interposer_works_before_and_after_the_shim() {
    let lab = Lab::new();
    let (other, program) =
        (lab.library("hazards/interposer.c", "other.so", ""), lab.program("launches.c", ""));
    for preload in [format!("{other}:{}", *SHIM), format!("{} {other}", *SHIM)] {
        lab.clear();
        assert_eq!(
            stdout(&succeed(lab.preloaded(&program).env("LD_PRELOAD", preload))),
            "> launch\n".repeat(7)
        );
        assert_eq!(lab.report().launches(), 7);
    }
}

#[test]
fn a_policy_against_new_executable_memory_costs_no_count() {
    let lab = Lab::new();
    let (sealed, program) = (hazard(&lab, "no_new_code", ""), lab.program("work/queries.c", ""));
    let report = lab.record(&[&sealed, &program, "mixed"]);
    assert_eq!(report.call("cuDeviceGetAttribute")["count"], 1_000_100);
}

#[test]
fn a_jump_out_of_a_call_does_not_hide_the_later_ones() {
    let lab = Lab::new();
    let report = lab.record(&[&hazard(&lab, "long_jump", "")]);
    assert_eq!(report.finding("failed-call")["evidence"]["call"], "cuLaunchKernel");
    assert_eq!(report.kernel("nothing")["launches"], 100);
}

#[test]
fn a_write_under_the_c_librarys_locks_never_waits_for_ours() {
    let lab = Lab::new();
    crate::terminal::read_slowly(lab.preloaded(hazard(&lab, "held_locks", "")));
    // A deadlock would end with the shim giving up.
    assert_eq!(lab.report().coverage("totals"), "full");
}

#[test]
fn the_trace_never_takes_the_place_of_a_closed_stdout() {
    let lab = Lab::new();
    assert_eq!(lab.record(&[&hazard(&lab, "closed_stdout", "")]).launches(), 1_000_000);
}
