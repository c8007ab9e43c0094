//! Each bundled app earns its finding, and its cured form earns none.

use crate::assert_contains;
use crate::lab::*;
use cuwhy_test_catalog::APPS;

#[test]
fn smoke_passes_and_says_which_driver_it_used() {
    let lab = Lab::new();
    let text = stdout(&succeed(&mut lab.cuwhy(&["smoke", "--junit", "smoke.xml"])));
    assert_contains!(text, format!("{0} of {0} passed on the simulated driver", 2 * APPS.len()));
    let junit = std::fs::read_to_string(lab.path("smoke.xml")).unwrap();
    assert_eq!(junit.matches("<testcase ").count(), 2 * APPS.len());
    assert_contains!(junit, "failures=\"0\"");

    let refusal = lab.cuwhy(&["smoke", "--require-gpu"]).output().unwrap();
    assert_eq!(refusal.status.code(), Some(1));
    assert_contains!(stderr(&refusal), "there is no GPU");
}

#[test]
fn every_finding_has_an_app_and_an_explanation() {
    let lab = Lab::new();
    let list = stdout(&succeed(&mut lab.cuwhy(&["demo", "--list"])));
    assert_eq!(cuwhy::rules::manual::ids().count(), APPS.len());
    for app in APPS {
        assert_contains!(list, app.name);
        assert_contains!(stdout(&succeed(&mut lab.cuwhy(&["explain", app.name]))), "Cure. ");
    }
    assert_contains!(stderr(&lab.cuwhy(&["explain", "hot-qury"]).output().unwrap()), "hot-query");
}

#[test]
fn the_first_command_shows_a_diagnosis_with_its_line() {
    let text = stdout(&succeed(Lab::real().cuwhy(&["demo"]).env("CUDA_VISIBLE_DEVICES", "")));
    for part in
        ["simulated driver", "1. Console output blocked", "console_stall.rs:", "Print less often"]
    {
        assert_contains!(text, part);
    }
    assert!(text.lines().count() <= 30, "{text}");
}

#[test]
fn run_never_supplies_the_simulated_driver() {
    let lab = Lab::new();
    let output = succeed(lab.launched("env").env_remove("LD_LIBRARY_PATH"));
    assert!(!stdout(&output).contains("simulated"));
    assert_eq!(lab.report().problems(), ["no-gpu-work"]);
    assert!(lab.report()["working_ns"].is_null());
}

#[test]
fn a_query_behind_a_busy_gpu_costs_nothing() {
    let lab = Lab::new();
    assert!(!lab.record(&[&lab.program("work/queries.c", ""), "hidden"]).has("hot-query"));
}

#[test]
fn a_dear_attribute_is_timed_among_cheap_ones() {
    let lab = Lab::new();
    let report = lab.record(&[&lab.program("work/queries.c", ""), "mixed"]);
    let call = report.call("cuDeviceGetAttribute");
    assert_eq!(call["count"], 1_000_100);
    assert!(number(&call["timed"]) < 100_000);
    assert!(number(&call["total_range_ns"][0]) >= 100 * 450_000);
    assert_eq!(report.finding("hot-query")["evidence"]["attribute"], 13);
}

#[test]
fn the_report_follows_the_terminals_width_and_no_color() {
    let lab = Lab::new();
    succeed(&mut lab.cuwhy(&["demo", "host-bound", "-o", "trace"]));
    for (no_color, has_colour) in [("", true), ("1", false)] {
        let mut command = lab.bare("sh");
        command.args([
            "-c",
            &format!("stty cols 50 rows 40; {} report trace; echo END", CUWHY.display()),
        ]);
        command.env("TERM", "xterm").env("NO_COLOR", no_color);
        let mut terminal = crate::terminal::Keyboard::start(command);
        terminal.expect("END");
        assert_eq!(terminal.seen.contains('\x1b'), has_colour);
        // The terminal is read as Latin-1.
        assert!(
            has_colour
                || terminal.seen.lines().all(|line| line.replace("Âµ", "µ").chars().count() <= 50),
            "{}",
            terminal.seen
        );
    }
}
