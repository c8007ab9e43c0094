//! `compare`, `check` and `prove`.

use crate::assert_contains;
use crate::lab::*;
use crate::terminal::read_slowly;

fn record(lab: &Lab, folder: &str, arguments: &[&str]) {
    succeed(lab.cuwhy(&["run", "-o", folder, &lab.program("course/scenes.c", "")]).args(arguments));
}

fn compare(lab: &Lab, before: &str, after: &str) -> Report {
    succeed(&mut lab.cuwhy(&["compare", before, after]));
    Report::from(&mut lab.cuwhy(&["compare", before, after, "--format", "json"]))
}

fn check(lab: &Lab, arguments: &[&str]) -> (i32, String) {
    let output = lab.cuwhy(&["check"]).args(arguments).output().unwrap();
    (output.status.code().unwrap(), stdout(&output) + &stderr(&output))
}

#[test]
fn the_difference_that_explains_the_time_comes_first() {
    let lab = Lab::new();
    for app in [
        "debug-build",
        "register-spill",
        "gpu-contention",
        "gpu-throttled",
        "hot-query",
        "console-stall",
        "ptx-jit",
        "pageable-copy",
        "launch-blocking",
        "small-copies",
    ] {
        let (before, after) = (format!("{app}-cured"), app);
        succeed(&mut lab.cuwhy(&["demo", app, "--cured", "-o", &before]));
        succeed(&mut lab.cuwhy(&["demo", app, "-o", after]));
        for (pair, verdict) in [([before.as_str(), after], "slower"), ([after, &before], "faster")]
        {
            let comparison = compare(&lab, pair[0], pair[1]);
            assert_eq!(
                [&comparison["causes"][0]["id"], &comparison["verdict"]],
                [app, verdict],
                "{:#}",
                comparison.0
            );
        }
    }
    let blocking = compare(&lab, "launch-blocking-cured", "launch-blocking");
    assert_eq!(blocking.entry("differences", "what", "CUDA_LAUNCH_BLOCKING")["after"], "1");
}

#[test]
fn runs_of_different_lengths_are_compared_by_the_frame() {
    let lab = Lab::new();
    record(&lab, "short", &["steady", "20", "20000"]);
    record(&lab, "long", &["steady", "40", "20000"]);
    record(&lab, "slow", &["steady", "20", "30000"]);
    let same = compare(&lab, "short", "long");
    assert!(same["per_frame"] == true && same.list("causes").is_empty(), "{:#}", same.0);
    assert_eq!(check(&lab, &["long", "--baseline", "short"]).0, 0);

    let slower = compare(&lab, "long", "slow");
    assert_eq!(slower["causes"][0]["id"], "unexplained");
    assert_contains!(slower["causes"][0]["next"], "Nsight Compute");
    assert!(
        number(&slower["causes"][0]["delta_ns"]).abs_diff(200_000_000) < 50_000_000,
        "{:#}",
        slower.0
    );
    let (status, text) = check(&lab, &["slow", "--baseline", "long"]);
    assert_eq!(status, 1);
    assert_contains!(text, "FAILED    at most 10% slower than the baseline: it is");
    assert_eq!(check(&lab, &["slow", "--baseline", "long", "--tolerance", "80%"]).0, 0);
}

#[test]
fn a_run_whose_calls_failed_is_never_faster() {
    let lab = Lab::new();
    record(&lab, "good", &["steady"]);
    record(&lab, "bad", &["fails"]);
    let comparison = compare(&lab, "good", "bad");
    assert_eq!(
        [&comparison["verdict"], &comparison["causes"][0]["id"]],
        ["incomparable", "failed-call"]
    );
    assert_eq!([check(&lab, &["good"]).0, check(&lab, &["bad"]).0], [0, 1]);
    assert_eq!(check(&lab, &["good", "--baseline", "bad"]).0, 2);
}

#[test]
fn a_run_that_crashed_or_hung_does_not_pass() {
    let lab = Lab::new();
    record(&lab, "good", &["steady"]);
    lab.cuwhy(&["run", "-o", "crashed", "./scenes", "crashes"]).output().unwrap();
    succeed(&mut lab.cuwhy(&[
        "run",
        "-o",
        "hung",
        "sh",
        "-c",
        "timeout -s KILL 3.5 ./scenes hangs; true",
    ]));
    for (run, cause) in [("crashed", "ended-differently"), ("hung", "stuck-call")] {
        assert_eq!(compare(&lab, "good", run)["causes"][0]["id"], cause);
        assert_eq!(check(&lab, &[run, "--baseline", "good"]).0, 2);
    }
    assert_eq!(check(&lab, &["crashed"]).0, 2);
}

#[test]
fn a_budget_limits_a_run_and_its_mistakes_are_named() {
    let lab = Lab::new();
    record(&lab, "trace", &["queries", "50"]);
    let with = |budget: &str| {
        std::fs::write(lab.path("budget.toml"), budget).unwrap();
        check(&lab, &["trace", "--budget", "budget.toml", "--junit", "junit.xml"])
    };
    for (budget, status, text) in [
        (
            "\u{feff}max_failures = 0\r\nmax_console_share = \"50%\"\r\n[frames]\r\np99 = \"1 s\"\r\n",
            0,
            "ok        p99",
        ),
        ("fail_on = 'warning'", 1, "[hot-query]"),
        ("fail_on = 'warning'\nallow = ['hot-query', 'low-occupancy', 'host-bound']", 0, "ok"),
        ("[calls]\ncuDeviceGetAttribute = 199", 1, "there were 200"),
        ("[calls]\ncuMemAlloc_v2 = 1", 0, "calls of cuMemAlloc"),
        ("[calls_per_frame]\ncuDeviceGetAttribute = 3.5", 1, "there were 4"),
        ("[frames]\np50 = '1ms'", 1, "p50 frame time at most 1.0 ms"),
        (
            "\n\nmax_falures = 0",
            2,
            "budget.toml, line 3: `max_falures` is not a key of a budget; the nearest is `max_failures`",
        ),
        (
            "[frames]\np98 = '1ms'",
            2,
            "line 2: `p98` is not a key of [frames]; the nearest is `p99`",
        ),
        ("[calls]\ncudaMaloc = 1", 2, "the nearest is `cudaMalloc`"),
        ("allow = ['hot_query']", 2, "the nearest is `hot-query`"),
        ("max_console_share = 5", 2, "line 1: expected a share"),
        ("[frames]\np50 = 16", 2, "line 2: expected a time with its unit"),
        ("[calls_per_frame]\ncuMemAlloc = 0\ncuCtxSynchronize = 1", 0, "ok"),
        ("[frames]\nmax_failures = 0", 2, "belongs at the top"),
        ("[calls", 2, "line 1"),
    ] {
        let (found, output) = with(budget);
        assert_eq!(found, status, "{budget}: {output}");
        assert_contains!(output, text);
        let junit = std::fs::read_to_string(lab.path("junit.xml")).unwrap();
        assert_eq!(
            [junit.contains("<failure"), junit.contains("<error")],
            [status == 1, status == 2]
        );
    }
}

#[test]
fn a_check_cannot_pass_by_seeing_nothing() {
    let lab = Lab::new();
    succeed(&mut lab.launched("true"));
    record(&lab, "once", &["steady", "1"]);
    std::fs::write(lab.path("budget.toml"), "[frames]\np99 = '1h'").unwrap();
    for (arguments, why) in [
        (&["trace"][..], "holds no CUDA call"),
        (&["missing"], "cannot read"),
        (&["once", "--budget", "budget.toml"], "no frames were found"),
        (&["once", "--baseline", "trace"], "the baseline holds no CUDA call"),
    ] {
        let (status, text) = check(&lab, arguments);
        assert_eq!(status, 2, "{text}");
        assert_contains!(text, why);
    }
}

fn trial<'a>(proof: &'a Report, id: &str) -> &'a serde_json::Value {
    let trial = proof.entry("trials", "id", id);
    let [low, speedup, high] = ["low", "speedup", "high"].map(|key| trial[key].as_f64().unwrap());
    assert!(low <= speedup && speedup <= high && speedup > 1.2, "{trial}");
    trial
}

#[test]
fn queries_and_settings_are_cured_from_outside() {
    let lab = Lab::new();
    let program = lab.program("course/scenes.c", "");
    for (id, scene) in [
        ("hot-query", &["queries", "100", "300"][..]),
        ("launch-blocking", &["blocking", "100", "1000", "1000"]),
    ] {
        let proof = Report::from(
            lab.cuwhy(&["prove", "--runs", "2", "--format", "json", &program]).args(scene),
        );
        assert_eq!(trial(&proof, id)["same_output"], true);
        assert_eq!(proof["runs"], 10);
        assert!(number(&proof["observing"]["bare_ns"]) > 0);
    }
    // Only `prove` turns a cure on.
    succeed(lab.launched(&program).arg("queries").env("CUWHY_CURE", "cache-queries"));
    assert!(lab.report().has("hot-query"));
}

#[test]
fn the_console_is_relayed_whole_and_in_order() {
    let lab = Lab::new();
    let program = lab.program("course/scenes.c", "");
    let both = format!("{program} prints 60 300 2>&1");
    let command = lab.cuwhy(&[
        "prove",
        "--runs",
        "2",
        "--format",
        "json",
        "-o",
        "proof.json",
        "sh",
        "-c",
        &both,
    ]);
    read_slowly(command);
    let proof =
        Report(serde_json::from_slice(&std::fs::read(lab.path("proof.json")).unwrap()).unwrap());
    assert_eq!(trial(&proof, "console-stall")["same_output"], true);

    let slow = format!(
        "{} prove --runs 2 -o proof.txt sh -c '{program} prints 200 100' 2>/dev/null | while read -r line; do echo $line; sleep 0.001; done",
        CUWHY.display()
    );
    let delivered = stdout(&succeed(lab.bare("sh").args(["-c", &slow])));
    assert_contains!(std::fs::read_to_string(lab.path("proof.txt")).unwrap(), "[console-stall]");
    assert_eq!(
        delivered,
        (0..200).map(|frame| format!("{frame}\n")).collect::<String>().repeat(10)
    );
}

#[test]
fn prove_says_what_it_will_run_and_stops_at_trouble() {
    let lab = Lab::new();
    let output = succeed(&mut lab.cuwhy(&["prove", "--dry-run", "--runs", "3", "touch", "ran"]));
    assert_contains!(
        stderr(&output),
        "would run the program up to 9 times, and 4 more for each cure"
    );
    assert!(!std::path::Path::new(&lab.path("ran")).exists());
    for (arguments, why) in [
        (&["--timeout", "200ms", "sleep", "100"][..], "within the --timeout"),
        (&["false"], "exited with status 1"),
    ] {
        let output = lab.cuwhy(&["prove"]).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_contains!(stderr(&output), why);
    }
}
