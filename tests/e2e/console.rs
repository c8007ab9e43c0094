//! Console writes are timed where they leave the process.

use crate::assert_contains;
use crate::lab::*;
use crate::terminal::read_slowly;

#[test]
fn each_way_of_printing_is_timed_within_a_tenth() {
    let lab = Lab::new();
    let program = lab.program("console/print.cpp", "");
    for way in ["printf", "wprintf", "cout", "unsynced-cout", "write", "writev"] {
        lab.clear();
        let mut command = lab.launched(&program);
        command.arg(way);
        let text = stderr(&read_slowly(command));
        let words: Vec<_> = text.split_whitespace().collect();
        assert_eq!(words[0], "1", "the program lost its terminal");
        let own_figure: f64 = words[1].parse().unwrap();

        let report = lab.report();
        let terminal = report.entry("console", "kind", "terminal");
        assert_eq!([&terminal["fd"], &terminal["bytes"]], [1, 160_000], "{way}");
        for figure in [&terminal["blocked_ns"], &report.finding("console-stall")["lost_ns"]] {
            let ratio = number(figure) as f64 / own_figure;
            assert!((0.9..=1.1).contains(&ratio), "{way}: {figure} against {own_figure}");
        }
        assert_eq!(report.problems(), ["console-stall"]);
        assert_eq!(report.finding("console-stall")["site"]["function"], "main", "{way}");
    }
}

fn overlap(scenario: &str) -> Report {
    let lab = Lab::new();
    let mut command = lab.preloaded(lab.program("console/overlap.c", ""));
    command.arg(scenario);
    read_slowly(command);
    let report = lab.report();
    assert!(number(&report["console"][0]["blocked_ns"]) > 100_000_000);
    report
}

#[test]
fn printing_behind_a_busy_gpu_is_not_a_stall() {
    assert!(!overlap("behind-gpu").has("console-stall"));
}

#[test]
fn a_logger_thread_on_its_own_is_not_a_stall() {
    assert!(!overlap("beside-logger").has("console-stall"));
}

#[test]
fn waiting_for_the_lock_behind_a_logger_is_a_stall() {
    let report = overlap("behind-logger");
    assert_eq!(report.problems(), ["console-stall"]);
    assert_contains!(report.finding("console-stall")["details"], "another thread's write");
}

#[test]
fn the_kind_of_each_stream_is_reported() {
    let lab = Lab::new();
    let program = lab.program("console/print.cpp", "");
    for (redirect, kind) in [("> file", "file"), ("> /dev/null", "null"), ("| cat", "pipe")] {
        lab.clear();
        succeed(lab.preloaded("sh").args(["-c", &format!("{program} write {redirect}")]));
        let report = lab.report();
        assert_eq!(report["console"][0]["kind"], kind);
        assert_eq!(report["console"][0]["writes"], 400);
    }
}

fn frame_loop(scenario: &str) -> Report {
    let lab = Lab::new();
    let mut command = lab.preloaded(lab.program("console/loops.c", ""));
    command.arg(scenario);
    read_slowly(command);
    lab.report()
}

#[test]
fn a_stall_is_found_however_the_loop_waits() {
    // Each also leaves work on five other streams that it never waits for.
    for scenario in ["stream", "poll", "event-poll", "banner"] {
        let report = frame_loop(scenario);
        assert_eq!(report.problems(), ["console-stall"], "{scenario}");
        let finding = report.finding("console-stall");
        assert_eq!(finding["evidence"]["fd"], 1);
        assert!(
            number(&finding["lost_ns"]) * 10 > number(&finding["evidence"]["blocked_ns"]) * 9,
            "{finding}"
        );
    }
}

#[test]
fn printing_is_not_a_stall_while_polled_work_or_another_thread_keeps_the_gpu_busy() {
    for scenario in ["hidden-poll", "shared-gpu"] {
        assert!(!frame_loop(scenario).has("console-stall"), "{scenario}");
    }
}

#[test]
fn a_stall_that_cannot_be_judged_is_a_note() {
    let report = frame_loop("thread-a-frame");
    assert_eq!(report.finding("console-stall")["severity"], "note");
    assert!(report.finding("console-stall")["lost_ns"].is_null());
}

#[test]
fn one_long_stall_is_working_time_and_not_idleness() {
    let lab = Lab::new();
    let line = format!(
        "{} prints 200 100 2>/dev/null | (sleep 1; cat)",
        lab.program("course/scenes.c", "")
    );
    succeed(lab.preloaded("sh").args(["-c", &line]));
    let report = lab.report();
    let lost = number(&report.finding("console-stall")["lost_ns"]);
    assert!((500_000_000..=number(&report["working_ns"])).contains(&lost), "{:#}", *report);
}
