//! Each bundled app earns its finding, and its cured form earns none.

use crate::assert_contains;
use crate::lab::*;
use cuwhy_test_catalog::APPS;

#[test]
fn each_app_gets_its_finding_first_and_its_cure_does_not() {
    let lab = Lab::real();
    for app in APPS {
        let faulty = Report::from(&mut lab.cuwhy(&["demo", app.name, "--format", "json"]));
        assert_eq!(faulty.problems(), [app.name], "{:#}", faulty["findings"]);
        let cured =
            Report::from(&mut lab.cuwhy(&["demo", app.name, "--cured", "--format", "json"]));
        assert!(cured.problems().is_empty(), "{}: {:#}", app.name, cured["findings"]);
    }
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
