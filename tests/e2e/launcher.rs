//! `cuwhy run` behaves like the program that it wraps.

use crate::assert_contains;
use crate::lab::*;
use crate::terminal::Keyboard;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

fn shell(lab: &Lab, script: &str) -> std::process::Command {
    lab.clear();
    let mut command = lab.launched("sh");
    command.args(["-c", script]);
    command
}

#[test]
fn it_ends_as_the_program_ended() {
    let lab = Lab::new();
    assert_eq!(shell(&lab, "exit 7").output().unwrap().status.code(), Some(7));
    for signal in [libc::SIGSEGV, libc::SIGKILL, libc::SIGPIPE, libc::SIGRTMIN() + 1] {
        let output = shell(&lab, &format!("kill -{signal} $$")).output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert_contains!(stderr(&output), "killed by");
    }
}

#[test]
fn stdin_and_stdout_are_the_programs() {
    let lab = Lab::new();
    let mut child = shell(&lab, "head -c 4; exec >&-; read more")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.as_mut().unwrap().write_all(b"\0\xff\r\n").unwrap();
    // The pipe ends when the program closes it, though the program is still running.
    let mut bytes = Vec::new();
    child.stdout.as_mut().unwrap().read_to_end(&mut bytes).unwrap();
    assert_eq!(bytes, b"\0\xff\r\n");
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn the_program_inherits_what_the_launcher_did() {
    let lab = Lab::new();
    let show = "sh -c 'ls /proc/$$/fd; umask; exec grep -E \"^Sig(Ign|Blk)\" /proc/self/status'";
    for setup in ["true", "trap '' PIPE HUP XFSZ; exec <&- 7>&1; umask 077"] {
        lab.clear();
        let run = |prefix: &str| {
            stdout(&succeed(lab.bare("bash").args(["-c", &format!("{setup}; {prefix} {show}")])))
        };
        assert_eq!(run(&format!("{} run -o trace --", CUWHY.display())), run(""));
    }
}

#[test]
fn signals_reach_the_program_once() {
    let lab = Lab::new();
    let mut terminal = Keyboard::start(lab.launched(&lab.program("launcher/signals.c", "")));
    let launcher = Pid::from_raw(terminal.child.id() as i32);
    terminal.expect("ready");
    terminal.press("\x03");
    terminal.expect("got INT");
    for (signal, name) in
        [(Signal::SIGUSR1, "USR1"), (Signal::SIGHUP, "HUP"), (Signal::SIGTERM, "TERM")]
    {
        kill(launcher, signal).unwrap();
        terminal.expect(&format!("got {name}"));
    }
    terminal.expect("exit 42");
    assert_eq!(terminal.seen.matches("got ").count(), 4, "{}", terminal.seen);
    assert_eq!(terminal.child.wait().unwrap().code(), Some(42));
}

#[test]
fn ctrl_z_fg_and_ctrl_c_in_a_shell() {
    let lab = Lab::new();
    let mut bash = lab.bare("bash");
    bash.args(["--norc", "-i"]).env("PS1", "prompt> ").env("TERM", "dumb");
    let mut terminal = Keyboard::start(bash);
    terminal.expect("prompt> ");
    terminal
        .press(&format!("{} run -- sh -c 'echo $((6 * 7))!; exec tr a-z A-Z'\n", CUWHY.display()));
    terminal.expect("42!");
    terminal.press("\x1a");
    terminal.expect("Stopped");
    terminal.expect("prompt> ");
    terminal.press("fg\n");
    terminal.expect("exec tr");
    terminal.press("resumed\n");
    terminal.expect("RESUMED");
    terminal.press("\x03");
    terminal.expect("killed by SIGINT");
    terminal.expect("prompt> ");
    terminal.press("echo status $?\n");
    terminal.expect("status 130");
}

#[test]
fn killing_the_launcher_kills_the_program() {
    let lab = Lab::new();
    let (mut launcher, line) = start(&mut lab.launched(&lab.program("launcher/signals.c", "")));
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    let status = format!("/proc/{}/stat", line.trim_start_matches("ready ").trim());
    eventually(|| fs::read_to_string(&status).map_or(true, |status| status.contains(") Z")));
}

#[test]
fn a_child_that_outlives_its_parent_goes_on_being_recorded() {
    let lab = Lab::new();
    let program = lab.program("launches.c", "");
    succeed(&mut shell(
        &lab,
        &format!(
            "(until [ -e go ]; do sleep 0.05; done; {program}; touch done) > /dev/null 2>&1 &"
        ),
    ));
    fs::write(lab.path("go"), "").unwrap();
    eventually(|| fs::exists(lab.path("done")).unwrap());
    assert_eq!(lab.report().launches(), 7);
}

#[test]
fn an_earlier_preload_stays_and_runs_may_nest() {
    let lab = Lab::new();
    let (other, program) =
        (lab.library("hazards/interposer.c", "other.so", ""), lab.program("launches.c", ""));
    let output = succeed(
        lab.cuwhy(&["run", "-o", "outer", "env", &format!("LD_PRELOAD={other} {}", *SHIM)])
            .arg(&*CUWHY)
            .args(["run", "-o", "trace", &program]),
    );
    assert_eq!(stdout(&output), "> launch\n".repeat(7));
    assert_eq!(lab.report().launches(), 7);
}

#[test]
fn paths_with_spaces_and_a_change_of_folder() {
    let lab = Lab::new();
    fs::create_dir(lab.path("a b")).unwrap();
    fs::rename(lab.program("launches.c", ""), lab.path("a b/c: d")).unwrap();
    let mut command = lab.cuwhy(&["run", "-o", "a b/my trace", "sh", "-c", "cd 'a b'; './c: d'"]);
    succeed(command.env("HOME", lab.path("a b")).env("XDG_CACHE_HOME", lab.path("a b/cache")));
    assert_eq!(
        Report::from(&mut lab.cuwhy(&["report", "a b/my trace", "--format", "json"])).launches(),
        7
    );
}

#[test]
fn the_library_is_not_put_where_others_can_write() {
    let lab = Lab::new();
    let place = |cache: &str| {
        stdout(&succeed(lab.cuwhy(&["lib"]).env("XDG_CACHE_HOME", lab.path(cache))))
            .trim()
            .to_string()
    };
    fs::create_dir(lab.path("open")).unwrap();
    fs::set_permissions(lab.path("open"), fs::Permissions::from_mode(0o777)).unwrap();
    assert!(!place("open/cache").contains("open"));

    // A copy that anyone could have changed is replaced.
    let library = place("closed");
    assert_contains!(library, "closed");
    let original = fs::read(&library).unwrap();
    fs::write(&library, vec![0; original.len()]).unwrap();
    fs::set_permissions(&library, fs::Permissions::from_mode(0o666)).unwrap();
    assert!(fs::read(place("closed")).unwrap() == original);
}
