//! Exports and Markdown, read by the software that they are for.

use crate::assert_contains;
use crate::lab::*;
use serde_json::Value;
use std::collections::HashMap;
use std::process::Command;

fn python(lab: &Lab, script: &str) -> Command {
    let mut command = lab.bare("python3");
    command.env("PYTHONPATH", format!("{}/readers", std::env::var("TEST_TOOLS").unwrap()));
    command.env("SPARK_LOCAL_IP", "127.0.0.1").arg(source(script));
    command
}

fn tables(lab: &Lab, engine: &str) -> Report {
    let manual = std::fs::canonicalize("docs/clusters.md").unwrap();
    Report::from(python(lab, "readers/tables.py").arg(engine).arg(manual))
}

fn sum(rows: &[Value], column: &str) -> u64 {
    rows.iter().filter_map(|row| row[column].as_u64()).sum()
}

#[test]
#[ignore = "needs DuckDB, Spark and Open MPI"]
fn duckdb_and_spark_give_the_reports_totals() {
    let lab = Lab::new();
    assert!(crate::ranks::mpi_job(&lab, "kernel").status.success());
    // Processes that are no rank, with graphs, copies, failures and console writes.
    succeed(&mut lab.preloaded(lab.program("work/kinds.c", "")));
    let scenes = lab.program("course/scenes.c", "");
    for scene in ["fails", "prints"] {
        succeed(lab.preloaded(&scenes).args([scene, "9", "10"]));
    }
    succeed(&mut lab.cuwhy(&["export", "trace", "--format", "parquet", "-o", "tables"]));
    let report = lab.report();
    for tables in ["duckdb", "spark"].map(|engine| tables(&lab, engine)) {
        for (table, columns) in [
            ("processes", "wall_ns working_ns peak_rss"),
            ("calls", "count failed timed total_ns self_ns"),
            ("kernels", "launches captured replayed host_ns gpu_ns"),
            ("graphs", "launches kernels host_ns"),
            ("copies", "count bytes host_ns"),
            ("failures", "count"),
            ("console", "writes bytes blocked_ns"),
        ] {
            for column in columns.split(' ') {
                let [exported, reported] = [&tables, &report].map(|it| sum(it.list(table), column));
                // The report supplies a guess for a process in which a kernel had no sample.
                let slack = if column == "gpu_ns" { reported / 100 } else { 0 };
                assert!(
                    exported > 0 && exported.abs_diff(reported) <= slack,
                    "{table}.{column}: {exported} {reported}"
                );
            }
        }
        let events = tables.list("events");
        assert_eq!(events.len() as u64, sum(tables.list("processes"), "events"));
        assert_eq!(events.iter().filter(|it| it["kernel"] == "graph 1").count(), 5);
        assert_eq!(tables.list("processes").iter().filter(|it| it["rank"].is_null()).count(), 3);

        let [calls, kernels, waits, findings] = tables.list("queries") else { panic!() };
        for call in calls.as_array().unwrap() {
            let reported = report.call(call["name"].as_str().unwrap());
            assert_eq!(
                (&call["calls"], &call["total_ns"]),
                (&reported["count"], &reported["total_ns"])
            );
        }
        assert_eq!([&kernels[0]["rank"], &waits[0]["rank"]], [2, 2]);
        assert_contains!(findings, "straggler");
    }
}

fn slices(lab: &Lab, options: &[&str]) -> Report {
    succeed(lab.cuwhy(&["export", "trace", "--format", "perfetto", "-o", "out"]).args(options));
    Report::from(python(lab, "readers/slices.py").arg("out"))
}

#[test]
#[ignore = "needs Perfetto's schema"]
fn perfetto_links_each_launch_to_its_work() {
    let lab = Lab::new();
    succeed(lab.launched(&lab.program("course/scenes.c", "")).args(["plain", "50", "2000"]));
    let trace = slices(&lab, &[]);
    let named = |name| trace.list("slices").iter().filter(move |it| it["name"] == name);
    let launches: HashMap<_, _> =
        named("cuLaunchKernel").map(|it| (number(&it["to"]), it)).collect();
    assert_eq!((launches.len(), named("advance").count()), (50, 50));
    for (work, wait) in named("advance").zip(named("cuCtxSynchronize")) {
        let launch = launches[&number(&work["from"])];
        assert_eq!((&launch["kernel"], &launch["grid"]), (&"advance".into(), &"1".into()));
        assert_contains!(work["track"], "(estimated)");
        let moments = [&launch["start"], &work["start"], &work["end"], &wait["end"]].map(number);
        assert!(moments.is_sorted() && moments[2] - moments[1] > 1_500_000, "{moments:?}");
    }
    let part = slices(&lab, &["--last", "50ms"]);
    assert!((1..trace.list("slices").len() * 2 / 3).contains(&part.list("slices").len()));
}

#[test]
#[ignore = "needs Perfetto's schema"]
fn perfetto_shows_failures_the_console_and_the_gpu() {
    let lab = Lab::new();
    let demo = |app| {
        lab.clear();
        succeed(&mut lab.cuwhy(&["demo", app, "-o", "trace"]));
        slices(&lab, &[])
    };
    demo("failed-call").entry("slices", "failed", "CUDA_ERROR_INVALID_VALUE");
    assert_contains!(
        demo("console-stall").entry("slices", "name", "write to stdout")["track"],
        "console"
    );
    let shared = demo("gpu-contention");
    assert!(number(&shared.entry("counters", "unit", "MHz")["value"]) > 0);
    assert_contains!(shared["slices"], "Neighbour");
}

#[test]
#[ignore = "needs markdown-it"]
fn a_name_stays_text_in_markdown() {
    let lab = Lab::new();
    let name = "a|b`c`*d*_e_![f][g]~~h~~&amp;\\x";
    succeed(lab.launched(&lab.program("work/named.c", "")).args([name, "<img/src=x>"]));
    succeed(&mut lab.cuwhy(&["report", "trace", "--format", "markdown", "-o", "out.md"]));
    let html = stdout(&succeed(python(&lab, "readers/markdown.py").arg("out.md")));
    assert_contains!(html, format!("<td>{}</td>", name.replace('&', "&amp;")));
    assert_contains!(html, "<ol>\n<li><strong>");
    assert!(
        ["<img", "<em>", "<code>", "<s>", "<a "].iter().all(|tag| !html.contains(tag)),
        "{html}"
    );
}
