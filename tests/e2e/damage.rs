//! The reader treats a trace as untrusted.

use crate::assert_contains;
use crate::lab::*;
use cuwhy::view::{self, Format, Page};
use cuwhy_format::api::Symbol;
use cuwhy_format::definition::Definition;
use cuwhy_format::layout::BLOCK_BYTES;
use cuwhy_format::settings::parse_max_size;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use std::fs;
use std::path::Path;

/// A seeded property test; `scripts/test --long` tries far more cases.
pub fn check<S: Strategy>(strategy: S, test: impl Fn(S::Value)) {
    let cases = if crate::scale::is_long() { 10_000 } else { 200 };
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    };
    let test = |value| {
        test(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, test).unwrap();
}

/// A trace with something in every kind of block.
fn specimen(lab: &Lab) -> Vec<u8> {
    lab.library("loading/thin_runtime.c", "libcudart.so.12", "");
    succeed(&mut lab.preloaded(lab.program("loading/thin_user.c", "-l:libcudart.so.12")));
    fs::read(&lab.trace_files()[0]).unwrap()
}

/// Either a report in every format, or an error with words in it.
fn read(path: &str) -> Result<Report, String> {
    let trace = cuwhy::trace::read(Path::new(path), &Default::default(), false)
        .map_err(|error| format!("{error:#}"))?;
    let part = cuwhy::trace::Selection {
        last: Some(cuwhy::units::Nanos::micros(300)),
        ..Default::default()
    };
    if let Ok(part) = cuwhy::trace::read(Path::new(path), &part, true) {
        cuwhy::report::Report::new(&part, &mut Default::default());
    }
    let report = cuwhy::report::Report::new(&trace, &mut Default::default());
    let [text, json] = [Format::Text, Format::Json].map(|format| {
        let mut bytes = Vec::new();
        view::write(&report, format, &Page::default(), &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    });
    // A file that changes or vanishes may be an error here, but never a panic.
    let _ = cuwhy::export::perfetto::write(&trace, std::io::sink());
    let comparison = cuwhy::compare::Comparison::new(&report, &report);
    view::write(&comparison, Format::Text, &Page::default(), &mut Vec::new()).unwrap();
    assert!(!text.chars().any(|character| character.is_control() && character != '\n'));
    Ok(Report(serde_json::from_str(&json).unwrap()))
}

#[test]
fn damaged_words_never_break_the_reader() {
    let lab = Lab::new();
    let original = specimen(&lab);
    let words = original.as_chunks::<8>().0;
    let is_telling = |index: &usize| words[*index] != [0; 8] || index % (BLOCK_BYTES / 8) < 80;
    // The functions' names are most of the words in use, and would take most of the blows.
    let telling: Vec<_> = (0..words.len())
        .filter(is_telling)
        .filter(|index| index / (BLOCK_BYTES / 8) != 2 || index % 8 == 0)
        .collect();
    let value =
        prop_oneof![0..10u64, any::<u64>(), Just(u64::MAX), (0..64u32).prop_map(|bit| 1 << bit)];
    check(
        prop::collection::vec((prop::sample::select(telling), value, any::<bool>()), 1..40),
        |edits| {
            let mut words = words.to_vec();
            for (index, value, flips) in edits {
                words[index] =
                    (if flips { u64::from_le_bytes(words[index]) ^ value } else { value })
                        .to_le_bytes();
            }
            fs::write(lab.path("damaged.cuwhy"), words.as_flattened()).unwrap();
            if let Err(message) = read(&lab.path("damaged.cuwhy")) {
                assert_contains!(message, "damaged.cuwhy: it");
            }
        },
    );
}

#[test]
fn a_file_cut_anywhere_never_passes_as_whole() {
    let lab = Lab::new();
    let original = specimen(&lab);
    let whole = read(&lab.trace()).unwrap();
    check(prop_oneof![0..400usize, 0..original.len()], |length| {
        fs::write(lab.path("cut.cuwhy"), &original[..length]).unwrap();
        match read(&lab.path("cut.cuwhy")) {
            Ok(report) if report["calls"] == whole["calls"] => {}
            Ok(report) => assert_contains!(report.coverage("totals"), "cut short"),
            Err(message) => assert_contains!(message, "cut.cuwhy: it"),
        }
    });
}

#[test]
fn any_bytes_are_safe_as_definitions_and_names() {
    check(
        (prop::collection::vec(0..20u8, 0..200), "_Z(N|I|E|S_|T_|1a|P|K|F|v|i|L|Dp|Z)*"),
        |(bytes, symbol)| {
            assert!(Definition::decode_all(&bytes).count() <= bytes.len() / 2);
            assert!(cuwhy::names::demangle::kernel(&symbol).len() < 40_000);
        },
    );
}

#[test]
fn the_small_parsers_take_anything() {
    let words = "(cu|cuda|__cudaLaunchKernel|Mem|_v|_ptsz|é|[0-9.]|e|M|iB| |-|nan|inf)*";
    let code = prop::collection::vec(
        prop::sample::select(&[0x55u8, 0x48, 0x89, 0xe5, 0x41, 0x57, 0x83, 0x81, 0xec][..]),
        0..16,
    );
    check((words, code), |(text, code)| {
        assert!(Symbol::parse(&text).is_none_or(|symbol| text.contains(symbol.name)));
        assert!(parse_max_size(&text).is_err() || parse_max_size(&text) >= Ok(1 << 20));
        assert!(
            cuwhy_scan::x86_64::movable_bytes(&code)
                .is_none_or(|moved| (5..=code.len()).contains(&moved))
        );
    });
}

#[test]
fn a_damaged_run_record_costs_only_itself() {
    let lab = Lab::new();
    succeed(lab.launched(&lab.program("work/failures.c", "")).arg("no-retry"));
    let path = format!("{}/run.json", lab.trace());
    let original = fs::read(&path).unwrap();
    check(
        prop::collection::vec((0..original.len(), prop::sample::select(&b"9\"[{,-\x1b"[..])), 1..4),
        |edits| {
            let mut bytes = original.clone();
            edits.into_iter().for_each(|(place, byte)| bytes[place] = byte);
            fs::write(&path, bytes).unwrap();
            assert!(read(&lab.trace()).unwrap().has("failed-call"));
        },
    );
}

#[test]
fn one_bad_file_does_not_hide_the_others() {
    let lab = Lab::new();
    let mut newer = specimen(&lab);
    newer[8] = 200;
    let folder = lab.trace();
    fs::write(format!("{folder}/newer.cuwhy"), &newer).unwrap();
    fs::write(format!("{folder}/foreign.cuwhy"), "PK\x03\x04 some archive or other").unwrap();
    fs::write(format!("{folder}/run.json"), "[".repeat(100_000)).unwrap();
    nix::unistd::mkfifo(Path::new(&format!("{folder}/pipe.cuwhy")), nix::sys::stat::Mode::S_IRWXU)
        .unwrap();
    let report = lab.report();
    assert_eq!(report.launches(), 1100);
    for why in [
        "install a newer cuwhy",
        "not a cuwhy trace",
        "run.json cannot be read",
        "not a regular file",
    ] {
        assert_contains!(report.coverage("processes"), why);
    }
}

#[test]
fn a_huge_file_is_refused_and_a_sparse_one_is_cheap() {
    let lab = Lab::new();
    specimen(&lab);
    let file = fs::File::options().write(true).open(&lab.trace_files()[0]).unwrap();
    file.set_len(1 << 30).unwrap();
    assert_eq!(lab.report().launches(), 1100);
    file.set_len(1 << 40).unwrap();
    assert_contains!(read(&lab.trace()).err().unwrap(), "larger than any trace");
}
