//! What leaves the machine: Markdown, `--redact` and the files for a shell.

use crate::assert_contains;
use crate::lab::*;
use std::fs;

#[test]
fn markdown_carries_the_versions_and_hardware() {
    let lab = Lab::new();
    let text =
        stdout(&succeed(&mut lab.cuwhy(&["demo", "launch-blocking", "--format", "markdown"])));
    for part in [
        "1. **",
        "| GPU | cuwhy simulated GPU, compute capability 9.0",
        "| Driver's CUDA version | 13.0 |",
        "| CUDA runtime | not observed |",
        "| Settings | CUDA_LAUNCH_BLOCKING=1 |",
        "| OS | Linux ",
    ] {
        assert_contains!(text, part);
    }
}

#[test]
fn redaction_leaves_no_host_path_or_argument_in_any_format() {
    let lab = Lab::new();
    let flags = format!(
        "-g -L{} -lcuda -fdebug-prefix-map={}=/private-source/",
        *SIMULATED,
        source("").display()
    );
    let program = lab.compile("gcc", "work/named.c", "private folder/named", &flags);
    fs::copy(format!("{}libcuda.so.1", *SIMULATED), lab.path("private folder/libcuda.so.1"))
        .unwrap();
    for (folder, argument) in [("trace", "private-argument"), ("other", "private-other")] {
        let mut command = lab.cuwhy(&["run", "-o", folder, &program, "kernel", argument]);
        command.env("LD_LIBRARY_PATH", lab.path("private folder"));
        command.env("CUDA_VISIBLE_DEVICES", "0,GPU-private");
        succeed(command.env("CUDA_INJECTION64_PATH", format!("/private {argument}/tool.so")));
    }
    fs::write(lab.path("trace/1-1.cuwhy"), "cuwhy: this trace is at /private-disk/1-1.cuwhy")
        .unwrap();
    let (whole, trace) = (lab.report(), lab.trace());
    let secrets = ["private", &lab.path(""), whole["devices"][0]["uuid"].as_str().unwrap()];
    let text = |words: &[&str]| stdout(&succeed(lab.cuwhy(words).arg("--redact")));
    for format in <cuwhy::view::Format as clap::ValueEnum>::value_variants() {
        let format = format!("{format:?}").to_lowercase();
        for words in [&["report", &trace][..], &["compare", &trace, "other"]] {
            let text = text(&[words, &["--format", &format]].concat());
            assert!(secrets.iter().all(|secret| !text.contains(secret)), "{text}");
        }
    }
    let report =
        Report(serde_json::from_str(&text(&["report", "trace", "--format", "json"])).unwrap());
    assert_eq!(report["processes"][0]["host"], "host1");
    assert_eq!(report.finding("failed-call")["site"]["file"], "named.c");
    text(&["export", "trace", "--format", "parquet", "-o", "tables"]);
    assert!(fs::exists(lab.path("tables/calls/host=host1")).unwrap());
    text(&["export", "trace", "--format", "perfetto", "-o", "out"]);
    assert!(!String::from_utf8_lossy(&fs::read(lab.path("out")).unwrap()).contains("private"));
}

#[test]
fn completions_and_the_manual_follow_the_arguments() {
    let lab = Lab::new();
    fs::write(lab.path("c.bash"), succeed(&mut lab.cuwhy(&["completions", "bash"])).stdout)
        .unwrap();
    let script = "source c.bash; COMP_WORDS=(cuwhy report --red); COMP_CWORD=2; _cuwhy cuwhy --red report; echo $COMPREPLY";
    assert_eq!(stdout(&succeed(lab.bare("bash").args(["-c", script]))), "--redact\n");
    assert_contains!(stdout(&succeed(&mut lab.cuwhy(&["manual"]))), ".TH cuwhy 1");
    succeed(&mut lab.cuwhy(&["manual", "-o", "man"]));
    assert_contains!(fs::read_to_string(lab.path("man/cuwhy-run.1")).unwrap(), r"\-\-max\-size");
}

#[test]
fn a_closed_pipe_ends_output_quietly() {
    let lab = Lab::new();
    succeed(&mut lab.launched(&lab.program("launches.c", "")));
    for line in [
        "report trace",
        "report trace --format json",
        "report trace --format markdown",
        "report trace -o /dev/stdout",
        "compare trace trace --format json",
        "export trace --format perfetto -o /dev/stdout",
        "top trace",
        "top trace --format json",
        "completions zsh",
        "manual",
        "explain",
        "demo --list",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = lab.cuwhy(&Vec::from_iter(line.split(' '))).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), stderr(&output)), (Some(0), String::new()), "{line}");
    }
}
