//! Frames, warm-up, idle stretches, parts of a run, and the program's own code.

use crate::assert_contains;
use crate::lab::*;

#[track_caller]
pub fn scene(lab: &Lab, arguments: &[&str]) -> Report {
    lab.clear();
    succeed(lab.launched(&lab.program("course/scenes.c", "")).args(arguments));
    lab.report()
}

fn ms(value: &serde_json::Value) -> u64 {
    number(value) / 1_000_000
}

fn part(lab: &Lab, options: &[&str]) -> Report {
    Report::from(lab.cuwhy(&["report", "trace", "--format", "json"]).args(options))
}

#[test]
fn the_worst_frame_has_its_cause() {
    let report = scene(&Lab::new(), &["hiccup", "100", "2000"]);
    let frames = &report["frames"];
    assert_eq!(frames["count"], 100);
    assert!(
        ms(&frames["best_ns"]) == 2 && ms(&frames["worst"][0]["duration_ns"]) >= 100,
        "{frames}"
    );
    assert_eq!(frames["worst"][0]["causes"][0]["activity"], "own_code");
    assert!(!report.has("host-bound"));
}

#[test]
fn further_waits_and_read_backs_do_not_add_frames() {
    let lab = Lab::new();
    for name in ["reads", "unwinds", "drains"] {
        assert_eq!(scene(&lab, &[name, "100", "100"])["frames"]["count"], 100, "{name}");
    }
}

#[test]
fn a_servers_warm_up_and_idle_time_are_not_working_time() {
    let report = scene(&Lab::new(), &["server", "100", "2000"]);
    assert!(ms(&report["warmup_ns"]) >= 400 && ms(&report["idle_ns"]) >= 1200, "{:#}", report.0);
    assert!(ms(&report["working_ns"]) + 1600 <= ms(&report["wall_ns"]));
    assert!(ms(&report["frames"]["worst"][0]["duration_ns"]) < 250);
    assert!(!report.has("host-bound"));
}

#[test]
fn own_code_is_told_apart_as_blocked_or_waiting_for_a_loader() {
    let lab = Lab::new();
    let report = scene(&lab, &["sleeps", "50", "500", "5000"]);
    assert_eq!(report.problems()[0], "host-bound");
    let finding = report.finding("host-bound");
    assert_eq!(finding["evidence"]["state"], "blocked");
    assert_eq!(
        [&finding["since"]["function"], &finding["site"]["function"]],
        ["frame", "launch_busy"]
    );
    assert!(ms(&report["processes"][0]["blocked_ns"]) > 150);

    assert_eq!(
        scene(&lab, &["sleeps", "10", "500", "50000"]).finding("host-bound")["severity"],
        "note"
    );

    // Each wait is as long as a server's idle stretch, but a child is computing.
    let report = scene(&lab, &["loader", "12", "500", "400000"]);
    assert_eq!(report.problems(), ["host-bound"], "{}", report["idle_ns"]);
}

#[test]
fn compiling_in_every_frame_is_set_up_and_not_own_code() {
    let report = scene(&Lab::new(), &["compiles", "100", "300"]);
    assert_eq!(report.problems()[0], "setup-in-loop");
    assert_contains!(report.finding("setup-in-loop")["summary"], "Compiling");
}

#[test]
fn a_part_of_a_run_has_its_own_figures_and_findings() {
    let lab = Lab::new();
    let whole = scene(&lab, &["halves", "200", "500"]);
    let query = whole["processes"][0]["timeline"]["end_ns"].as_u64().unwrap();
    let second_half = (1..).map(|step| query - step * 50_000_000).find(|from| {
        part(&lab, &["--from", &format!("{from}ns")]).kernel("nothing")["launches"] == 100
    });
    let middle = format!("{}ms", second_half.unwrap() / 1_000_000 - 50);
    let (first, second) = (part(&lab, &["--to", &middle]), part(&lab, &["--from", &middle]));
    assert_eq!([first.launches(), second.launches()], [100, 200]);
    assert_eq!([first.has("hot-query"), second.has("hot-query")], [false, true]);
    assert_eq!([&first["partial"], &part(&lab, &["--last", "1h"])["partial"]], [true, false]);
    assert_eq!(part(&lab, &["--frame", "nothing"])["frames"]["count"], 100);

    for (options, why) in [
        (&["--from", "1h"][..], "past the end"),
        (&["--from", "2", "--to", "1s"], "later than --from"),
        (&["--last", "soon"], "expected a time"),
        (&["--frame", "missing"], "named missing"),
    ] {
        assert_contains!(
            stderr(&lab.cuwhy(&["report", "trace"]).args(options).output().unwrap()),
            why
        );
    }
}

#[test]
fn a_stall_is_found_where_the_timeline_was_dropped() {
    let lab = Lab::new();
    let program = lab.program("course/scenes.c", "");
    succeed(lab.launched(&program).args(["middle", "100000", "1"]).env("CUWHY_MAX_SIZE", "1M"));
    assert!(ms(&lab.report().finding("host-bound")["lost_ns"]) > 600);
    std::fs::write(lab.path("budget.toml"), "[frames]\np99 = '1h'").unwrap();
    let check = lab.cuwhy(&["check", "trace", "--budget", "budget.toml"]).output().unwrap();
    assert_eq!(check.status.code(), Some(2));
}
