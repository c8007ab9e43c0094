//! The HTML pages. The ignored tests need Chromium on PATH, Node.js and `scripts/page-tools`.

use crate::assert_contains;
use crate::lab::{Lab, stdout, succeed};
use std::fs;
use std::process::Command;

fn html(lab: &Lab, arguments: &[&str]) -> String {
    stdout(&succeed(lab.cuwhy(arguments).args(["--format", "html"])))
}

/// Runs one of `tests/browser/checks.js` on the page.
#[track_caller]
fn visit(lab: &Lab, page: &str, check: &str, text: &str) {
    let file = lab.path("page.html");
    fs::write(&file, page).unwrap();
    let mut node = Command::new("node");
    node.env("NODE_PATH", "target/tools/page/node_modules");
    succeed(node.args(["tests/browser/visit.js", check, &file, text]));
}

fn animate(lab: &Lab, folder: &str, arguments: &[&str]) {
    lab.program("work/animation.c", "");
    succeed(lab.cuwhy(&["run", "-o", folder, "--", "./animation"]).args(arguments));
}

#[test]
#[ignore]
fn a_report_marks_its_stall_and_sorts_and_zooms() {
    let lab = Lab::new();
    animate(&lab, "trace", &["draw", "500"]);
    let page = html(&lab, &["report", "trace"]);
    for check in ["themes", "zooms", "showsStall"] {
        visit(&lab, &page, check, "");
    }
    visit(&lab, &page, "says", "The GPU's use was not observed.");
    let page = html(&lab, &["demo", "gpu-contention"]);
    visit(&lab, &page, "says", "shared with cuwhy-test-apps");
    visit(&lab, &page, "sorts", "");
}

#[test]
#[ignore]
fn a_comparison_shows_its_cause_and_both_runs() {
    let lab = Lab::new();
    animate(&lab, "before", &["draw", "500"]);
    animate(&lab, "after", &["draw", "30000"]);
    let page = html(&lab, &["compare", "before", "after"]);
    for text in ["times slower", "After: Around the worst frames"] {
        visit(&lab, &page, "says", text);
    }
    visit(&lab, &page, "zooms", "");
}

#[test]
#[ignore]
fn a_hostile_name_stays_text() {
    let (lab, name) = (Lab::new(), "</script><img onerror=alert`1` src=\"x\"><!--");
    animate(&lab, "trace", &[name]);
    visit(&lab, &html(&lab, &["report", "trace", "--frame", name]), "keepsText", name);
}

#[test]
#[ignore]
fn pages_with_little_to_show_open() {
    let lab = Lab::new();
    succeed(&mut lab.launched("true"));
    visit(&lab, &html(&lab, &["report", "trace"]), "says", "Not observed: everything");
    lab.clear();
    succeed(&mut lab.launched(&lab.program("work/hostile_name.c", "")));
    let page = html(&lab, &["report", "trace"]);
    visit(&lab, &page, "says", "evil\\u{1b}[2J");
    visit(&lab, &page, "says", "Around the longest events");
    visit(&lab, &html(&lab, &["prove", "--dry-run", "true"]), "says", "Nothing was run.");
}

#[test]
fn a_page_is_bounded_and_says_what_it_left_out() {
    let lab = Lab::new();
    succeed(lab.launched(&lab.program("faults/scale.c", "")).args(["kernels", "3000"]));
    let page = html(&lab, &["report", "trace"]);
    assert_contains!(page, "The first 1,000 of 3,000 rows are here.");
    assert!(page.matches("<tr>").count() < 1100);
}

#[test]
fn a_redacted_page_names_no_path() {
    let lab = Lab::new();
    succeed(lab.launched(&lab.program("work/animation.c", "")).args(["draw", "500"]));
    assert_contains!(html(&lab, &["report", &lab.trace()]), lab.trace());
    let page = html(&lab, &["report", &lab.trace(), "--redact"]);
    assert!(!page.contains(lab.path("").trim_end_matches('/')));
    assert_contains!(page, "default-src 'none'");
    assert_contains!(page, "Copyright (c) 2022 Leon Sorokin");
}
