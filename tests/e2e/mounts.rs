//! What takes root's rights: filesystems of the test's own, another user, and a pid namespace.

use crate::assert_contains;
use crate::faults::assert_totals_are_whole;
use crate::lab::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

const NOBODY: u32 = 65534;

/// Runs the script with `disk` mounted for it alone, and keeps the trace that it leaves there.
fn on_disk(lab: &Lab, mount: &str, script: &str) -> std::process::Output {
    lab.clear();
    let script =
        format!("mkdir -p disk; mount {mount} none disk; {script}; cp -r disk/trace trace || true");
    let mut command = lab.preloaded("unshare");
    succeed(command.args(["-m", "sh", "-ec", &script]).env("CUWHY_DIR", lab.path("disk/trace")))
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills() {
    let lab = Lab::new();
    let program = lab.program("faults/midway.c", "");
    let output = on_disk(
        &lab,
        "-t tmpfs -o size=4m",
        &format!("{program} 'cat /dev/zero > disk/fill 2> /dev/null; true'"),
    );
    assert_eq!(stdout(&output), "done\n");
    assert_totals_are_whole(&lab.report());

    // The program is left room of its own.
    on_disk(
        &lab,
        "-t tmpfs -o size=4m",
        &format!("{program} true; head -c 1900k /dev/zero > disk/own"),
    );
    assert_totals_are_whole(&lab.report());

    let output = on_disk(
        &lab,
        "-t tmpfs -o size=4m",
        &format!("cat /dev/zero > disk/fill || {program} true"),
    );
    assert_eq!(stdout(&output), "done\n");
    assert_contains!(
        stderr(&lab.cuwhy(&["report", "trace"]).output().unwrap()),
        "the disk was full"
    );
}

#[test]
#[ignore = "needs root"]
fn a_read_only_disk() {
    let lab = Lab::new();
    let program = lab.program("faults/midway.c", "");
    assert_eq!(stdout(&on_disk(&lab, "-t tmpfs -o ro", &format!("{program} true"))), "done\n");
}

/// Any filesystem that is not known to be safe is treated as a network one; ramfs stands in.
#[test]
#[ignore = "needs root"]
fn a_network_folder_is_never_mapped() {
    let lab = Lab::new();
    let local = lab.path("local");
    fs::create_dir(&local).unwrap();
    let (midway, endings) =
        (lab.program("faults/midway.c", ""), lab.program("faults/endings.c", ""));
    let on_network =
        |script: &str| on_disk(&lab, "-t ramfs", &format!("export TMPDIR={local}; {script}"));

    let maps = stdout(&on_network(&format!("{midway} 'grep [.]cuwhy /proc/$PPID/maps'")));
    assert!(maps.contains(&local) && !maps.contains("/disk/"), "{maps}");
    assert_eq!(lab.report().launches(), 300_002);
    assert_eq!(fs::read_dir(&local).unwrap().count(), 0);

    on_network(&format!("{} run -o disk/trace {endings} crash || true", CUWHY.display()));
    assert_eq!((lab.report().launches(), fs::read_dir(&local).unwrap().count()), (5000, 0));

    // With no launcher, a crashed process's trace is read from where it lies.
    on_network(&format!("{endings} crash || true"));
    assert_eq!(lab.report().launches(), 5000);
}

#[test]
#[ignore = "needs root"]
fn run_works_as_a_containers_first_process() {
    let lab = Lab::new();
    let first = |script: &str| {
        lab.clear();
        lab.bare("unshare")
            .args(["-pf", "--mount-proc"])
            .arg(&*CUWHY)
            .args(["run", "-o", "trace", "sh", "-c", script])
            .output()
            .unwrap()
    };
    let orphans = first("(true &); sleep 0.5; cat /proc/[0-9]*/stat | grep -c ') Z'");
    assert_eq!(stdout(&orphans), "0\n");
    assert_eq!(first("(kill 1) & exec sleep 30").status.code(), Some(128 + libc::SIGTERM));
}

/// A lab that another user can enter, with a copy of the command in it.
fn open_lab() -> (Lab, String) {
    let lab = Lab::new();
    fs::set_permissions(lab.path(""), fs::Permissions::from_mode(0o1777)).unwrap();
    succeed(lab.bare("cp").args([CUWHY.to_str().unwrap(), "cuwhy"]));
    let copy = lab.path("cuwhy");
    (lab, copy)
}

#[test]
#[ignore = "needs root"]
fn an_ordinary_user_with_no_home_and_a_setuid_program() {
    let (lab, cuwhy) = open_lab();
    let program = lab.program("hazards/invisible.c", "");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o4755)).unwrap();
    for (index, home) in ["/no/such/home", "/usr"].into_iter().enumerate() {
        let mut command = lab.bare(&cuwhy);
        command
            .uid(NOBODY)
            .gid(NOBODY)
            .env("HOME", home)
            .env("TMPDIR", lab.path(""))
            .env_remove("XDG_CACHE_HOME");
        let output = command.args(["run", "-o", &index.to_string(), &program]).output().unwrap();
        assert_eq!((stdout(&output), output.status.code()), ("hello\n".into(), Some(4)));
        assert_contains!(stderr(&output), "setuid");
    }
}

#[test]
#[ignore = "needs root"]
fn the_library_is_not_put_in_another_users_folder() {
    let (lab, _) = open_lab();
    fs::create_dir_all(lab.path("theirs/cuwhy")).unwrap();
    std::os::unix::fs::chown(lab.path("theirs/cuwhy"), Some(NOBODY), None).unwrap();
    assert!(
        !stdout(&succeed(lab.cuwhy(&["lib"]).env("XDG_CACHE_HOME", lab.path("theirs"))))
            .contains("theirs")
    );
    assert_eq!(fs::read_dir(lab.path("theirs/cuwhy")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs root"]
fn a_program_that_becomes_another_user_is_named() {
    let lab = Lab::new();
    succeed(lab.launched(&lab.program("faults/limits.c", "")).arg("user"));
    assert_contains!(lab.report().coverage("processes"), "limits: it ran as another user");
}

#[test]
#[ignore = "needs root"]
fn a_cpu_quota_is_blamed_for_the_time_that_it_withheld() {
    let lab = Lab::new();
    let program = lab.program("course/scenes.c", "");
    // Stand-ins for the files of both versions, whose count rises once the trace has started.
    let script = format!(
        "mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu
        echo 50000 100000 > cpu.max; echo 50000 > cpu/cpu.cfs_quota_us
        count() {{ echo throttled_usec $1 > cpu.stat; echo throttled_time ${{1}}000 > cpu/cpu.stat; }}
        count 5000; {program} sleeps 200 300 5000 &
        until [ -s $CUWHY_DIR/*.cuwhy ]; do sleep 0.01; done; sleep 0.2; count 905000; wait"
    );
    succeed(lab.preloaded("unshare").args(["-m", "sh", "-ec", &script]));
    let report = lab.report();
    assert_eq!(report["processes"][0]["throttled_ns"], 900_000_000);
    assert_eq!(report.finding("host-bound")["evidence"]["state"], "throttled");
}
