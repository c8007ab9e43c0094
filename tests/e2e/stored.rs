//! A trace of each format in `tests/traces` must open, whole, for ever. None is ever rewritten.

use crate::lab::*;
use cuwhy_format::layout::FORMAT_VERSION;
use serde_json::Value;
use std::fs;

/// Later reports may hold more, and in another order.
fn holds(report: &Value, facts: &Value) -> bool {
    match (report, facts) {
        (Value::Object(report), Value::Object(facts)) => {
            facts.iter().all(|(key, fact)| report.get(key).is_some_and(|it| holds(it, fact)))
        }
        (Value::Array(report), Value::Array(facts)) => {
            facts.iter().all(|fact| report.iter().any(|it| holds(it, fact)))
        }
        _ => report == facts,
    }
}

#[test]
fn a_trace_of_every_format_gives_the_facts_that_it_first_did() {
    let lab = Lab::new();
    for format in 1..=FORMAT_VERSION {
        let folder = fs::canonicalize(format!("tests/traces/{format}")).unwrap();
        let facts: Value =
            serde_json::from_slice(&fs::read(folder.with_extension("json")).unwrap()).unwrap();
        let report = Report::from(lab.cuwhy(&["report", "--format", "json"]).arg(&folder));
        for (key, fact) in facts.as_object().unwrap() {
            assert!(holds(&report[key], fact), "{key}: {fact:#} is not in {:#}", report[key]);
        }
    }
}
