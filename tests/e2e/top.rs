//! `cuwhy top`, on programs that run, hang and end.

use crate::assert_contains;
use crate::lab::*;
use crate::terminal::Keyboard;
use std::process::{Child, Command};

struct Running(Child);

impl Running {
    fn start(lab: &Lab, command: &mut Command) -> Self {
        let running = Self(command.spawn().unwrap());
        eventually(|| {
            lab.cuwhy(&["top", "trace"])
                .output()
                .is_ok_and(|it| stdout(&it).contains("Each second"))
        });
        running
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn look(lab: &Lab, last: &str) -> Report {
    Report::from(&mut lab.cuwhy(&["top", "trace", "--format", "json", "--last", last]))
}

#[test]
fn rates_and_findings_are_those_of_the_last_seconds() {
    let lab = Lab::new();
    let mut command = lab.launched(&lab.program("course/scenes.c", ""));
    let _running = Running::start(&lab, command.args(["computes", "100000", "1000", "4000"]));
    eventually(|| look(&lab, "500ms").has("host-bound"));
    eventually(|| {
        let rates = look(&lab, "500ms")["per_second"].clone();
        let rate = |name: &str| rates[name].as_f64().unwrap_or(0.0);
        (50.0..=203.0).contains(&rate("launches"))
            && (rate("launches") - rate("frames")).abs() < 5.0
    });
}

#[test]
fn a_hung_program_shows_its_call() {
    let lab = Lab::new();
    let mut command = lab.preloaded(lab.program("course/scenes.c", ""));
    let running = Running::start(&lab, command.args(["hangs", "100000", "100"]));
    let mut seen = look(&lab, "1s");
    eventually(|| (seen = look(&lab, "1s"), seen.has("stuck-call")).1);
    let thread = seen.entry("threads", "call", "cuCtxSynchronize");
    assert_eq!(thread["pid"], running.0.id());
    assert!(number(&thread["elapsed_ns"]) >= 2_000_000_000);
    assert_contains!(seen.finding("stuck-call")["site"]["file"], "scenes.c");
    assert_eq!(seen["per_second"]["launches"], 0.0);
}

#[test]
fn it_reads_nvml_for_a_program_with_no_launcher() {
    let lab = Lab::new();
    std::os::unix::fs::symlink(
        format!("{}libcuda.so.1", *SIMULATED),
        lab.path("libnvidia-ml.so.1"),
    )
    .unwrap();
    let mut command = lab.preloaded(lab.program("course/scenes.c", ""));
    let _running = Running::start(&lab, command.args(["plain", "100000"]));
    eventually(|| look(&lab, "1s")["gpus"][0]["reading"]["clock_mhz"].is_u64());
}

#[test]
fn a_terminal_is_redrawn_and_given_back() {
    const GIVEN_BACK: &str = "\x1b[?25h\x1b[?1049l";
    let lab = Lab::new();
    let mut command = lab.preloaded(lab.program("course/scenes.c", ""));
    let mut running = Running::start(&lab, command.args(["plain", "100000"]));
    for way in ["q", "\x03", "signal", "ending"] {
        let mut terminal = Keyboard::start(lab.cuwhy(&["top", "trace"]));
        terminal.expect("Press q");
        terminal.expect("launches");
        match way {
            "signal" => drop(succeed(lab.bare("kill").arg(terminal.child.id().to_string()))),
            "ending" => running.0.kill().unwrap(),
            keys => terminal.press(keys),
        }
        terminal.expect(GIVEN_BACK);
        (way == "ending").then(|| terminal.expect("has ended"));
        assert!(terminal.child.wait().unwrap().success());
    }
    assert_contains!(stdout(&succeed(&mut lab.cuwhy(&["top", "trace"]))), "(ended");
}
