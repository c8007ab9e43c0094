//! The Windows build, under Wine. `scripts/test windows` sets it up, and runs these one at a time.

use crate::assert_contains;
use crate::lab::*;
use crate::terminal::Keyboard;
use std::process::{Command, Output, Stdio};
use std::{env, fs};

/// A lab whose programs find the simulated driver in System32, until it is dropped.
struct Wine(Lab);

fn system_driver() -> String {
    env::var("WINEPREFIX").expect("run scripts/test windows")
        + "/drive_c/windows/system32/nvcuda.dll"
}

impl Drop for Wine {
    fn drop(&mut self) {
        let _absent = fs::remove_file(system_driver());
    }
}

impl Wine {
    fn new() -> Self {
        let wine = Self(Lab::real());
        let folder = stdout(&succeed(&mut wine.cuwhy(&["lib", "--simulated-driver"])));
        let folder = folder.trim().replace('\\', "/").replace("C:", "/drive_c");
        let mut driver =
            fs::read(env::var("WINEPREFIX").unwrap() + &folder + "nvcuda.dll").unwrap();
        // Programs that are linked to it import from the name that it gives itself.
        let built = b"cuwhy_simulated_driver.dll";
        let at = driver.windows(built.len()).position(|it| it == built).unwrap();
        driver[at..][..11].copy_from_slice(b"nvcuda.dll\0");
        fs::write(system_driver(), driver).unwrap();
        wine
    }

    fn bare(&self, words: &[&str]) -> Command {
        let mut command = self.0.bare("wine");
        command.args(words);
        command
    }

    fn cuwhy(&self, words: &[&str]) -> Command {
        self.bare(&[&[env::var("TEST_WINDOWS_CUWHY").unwrap().as_str()], words].concat())
    }

    fn launched(&self, words: &[&str]) -> Command {
        self.0.clear();
        self.cuwhy(&[&["run", "-o", "trace", "--"], words].concat())
    }

    #[track_caller]
    fn build(&self, name: &str, output: &'static str, flags: &str) -> &'static str {
        let compiler =
            format!("x86_64-w64-mingw32-{}", if name.ends_with("cpp") { "g++" } else { "gcc" });
        self.0.compile(
            &compiler,
            name,
            output,
            &format!("-g -O1 -static {flags} {}", system_driver()),
        );
        output
    }

    /// The same trace has to give the same figures on both systems.
    #[track_caller]
    fn report(&self) -> Report {
        let (here, there) =
            (Report::from(&mut self.cuwhy(&["report", "trace", "--format=json"])), self.0.report());
        for list in ["calls", "kernels", "console", "findings"] {
            assert_eq!(here[list], there[list]);
        }
        here
    }

    /// Runs it bare and under `cuwhy run`, and insists that it ends and prints the same.
    #[track_caller]
    fn record(&self, words: &[&str]) -> Report {
        let [bare, traced] =
            [self.bare(words), self.launched(words)].map(|mut it| it.output().unwrap());
        assert_ne!(bare.status.code(), Some(99), "{}", stderr(&bare));
        let seen = |it: &Output| {
            (it.status, stdout(it), stderr(it).split("cuwhy: ").next().map(String::from))
        };
        assert_eq!(seen(&traced), seen(&bare), "{}", stderr(&traced));
        self.report()
    }
}

#[test]
#[ignore = "needs Wine"]
fn the_driver_is_reached_in_every_way() {
    let wine = Wine::new();
    let report = wine.record(&[wine.build("launches.c", "linked.exe", "")]);
    assert_eq!(report.kernel("nothing")["launches"], 7);
    assert_eq!(report.kernel("nothing")["site"]["function"], "launch");
    assert_eq!([report.coverage("driver"), report.coverage("runtime")], ["full"; 2]);
    assert_contains!(report["system"]["os"], "Windows");
    assert_eq!(report["devices"][0]["driver_model"], "tcc");

    let report = wine.record(&[wine.build("loading/lookups.c", "lookups.exe", "")]);
    for (call, count) in [("cuLaunchKernel", 7), ("cuCtxGetDevice", 2), ("cuGetProcAddress", 7)] {
        assert_eq!(report.call(call)["count"], count);
    }
    let program = wine.build("windows/system32.c", "system32.exe", "");
    for how in ["name", "path"] {
        assert_eq!(wine.record(&[program, how]).call("cuDeviceGetCount")["count"], 1000);
    }
    fs::remove_file(system_driver()).unwrap();
    assert_eq!(stdout(&succeed(&mut wine.launched(&[program, "name"]))).trim(), "no driver");
    assert!(wine.0.trace_files().is_empty());
}

#[test]
#[ignore = "needs Wine"]
fn a_plugin_and_its_driver_come_and_go() {
    let wine = Wine::new();
    let plugin = wine.build("launches.c", "plugin.dll", "-shared -DPLUGIN");
    let report = wine.record(&[wine.build("loading/host.c", "host.exe", ""), plugin, "0", "50"]);
    assert_eq!(report.kernel("nothing")["launches"], 350);
    assert_eq!(report.coverage("driver"), "full");
}

#[test]
#[ignore = "needs Wine"]
fn a_driver_that_is_older_and_newer_than_the_table() {
    let wine = Wine::new();
    let program = wine.build("loading/odd_user.c", "odd.exe", "");
    wine.build("loading/odd_driver.c", "nvcuda.dll", "-shared");
    let report = wine.record(&[program]);
    assert_eq!(report.kernel("old()")["launches"], 7);
    assert_eq!(report.call("cuFutureThing")["timed"], 256);
}

#[test]
#[ignore = "needs Wine"]
fn a_runtime_call_and_its_driver_calls_are_charged_once() {
    let wine = Wine::new();
    let runtime = wine.0.path(wine.build("loading/thin_runtime.c", "cudart64_12.dll", "-shared"));
    let report = wine.record(&[wine.build("loading/thin_user.c", "thin.exe", &runtime)]);
    crate::loading::assert_charged_once(&report);
}

#[test]
#[ignore = "needs Wine"]
fn nvidias_runtimes_and_their_failures_are_seen() {
    for (library, function, version) in [
        ("12/nvidia/cuda_runtime/bin/cudart64_12.dll", "cudaGetDeviceProperties_v2", "12.9"),
        ("13/nvidia/cu13/bin/x86_64/cudart64_13.dll", "cudaGetDeviceProperties", "13.0"),
    ] {
        let wine = Wine::new();
        let library = format!("Z:{}/windows{library}", env::var("TEST_TOOLS").unwrap());
        let words = [wine.build("windows/runtime.c", "runtime.exe", ""), &library, function];
        for has_driver in [true, false] {
            let report = wine.record(&words);
            let call = report.call("cudaGetDeviceProperties");
            assert_eq!([&call["count"], &call["failed"]], [500, 500]);
            assert_eq!(
                report.list("calls").iter().any(|call| call["layer"] == "driver"),
                has_driver
            );
            assert_eq!(
                (report.problems()[0], report.coverage("runtime").as_str()),
                ("failed-call", "full")
            );
            assert_eq!(report["system"]["runtime"], version);
            let _absent = fs::remove_file(system_driver());
        }
    }
}

#[test]
#[ignore = "needs Wine"]
fn the_proxy_works_beside_a_program() {
    let wine = Wine::new();
    let program = wine.build("launches.c", "linked.exe", "");
    succeed(&mut wine.cuwhy(&["lib", "-o", "."]));
    succeed(&mut wine.bare(&[program]));
    assert!(wine.0.trace_files().is_empty());
    succeed(wine.bare(&[program]).env("CUWHY_DIR", "trace"));
    assert_eq!(wine.0.report().launches(), 7);
    // With two copies in the process, each call still counts once.
    assert_eq!(wine.record(&[program]).launches(), 7);

    fs::remove_file(system_driver()).unwrap();
    wine.0.clear();
    assert_contains!(
        stderr(&wine.bare(&[program]).env("CUWHY_DIR", "trace").output().unwrap()),
        "gave 100"
    );
    assert_eq!(wine.0.report()["failures"][0]["status_name"], "CUDA_ERROR_NO_DEVICE");
}

#[test]
#[ignore = "needs Wine"]
fn children_are_recorded_too() {
    let wine = Wine::new();
    let child = wine.build("launches.c", "child.exe", "");
    let report = wine.record(&[wine.build("windows/parent.c", "parent.exe", ""), child]);
    assert_eq!((report.list("processes").len(), report.launches()), (4, 28));
}

#[test]
#[ignore = "needs Wine"]
fn a_reused_pid_does_not_inherit_children() {
    let wine = Wine::new();
    let demo =
        format!("\"Z:{}\" demo low-occupancy -o trace", env::var("TEST_WINDOWS_CUWHY").unwrap());
    succeed(&mut wine.bare(&[wine.build("windows/heir.c", "heir.exe", ""), &demo]));
    let report = wine.report();
    assert_eq!(report["devices"][0]["neighbours"], serde_json::json!([]));
}

#[test]
#[ignore = "needs Wine"]
fn every_way_to_write_is_timed_once() {
    let wine = Wine::new();
    let program = wine.build("windows/writes.cpp", "writes.exe", "");
    let written = |report: Report, kind: &str| {
        let console = report.entry("console", "kind", kind);
        assert!(console["fd"] == 1 && number(&console["blocked_ns"]) > 0, "{console}");
        number(&console["bytes"])
    };
    for how in ["printf", "cout", "ucrt", "looked-up", "WriteFile"] {
        assert_eq!(written(wine.record(&[program, how]), "pipe"), 10_000, "{how}");
    }
    for how in ["printf", "WriteFile", "WriteConsoleA", "WriteConsoleW"] {
        let mut terminal = Keyboard::start(wine.launched(&[program, how]));
        terminal.expect("Trace:");
        assert!(terminal.child.wait().unwrap().success(), "{}", terminal.seen);
        assert_eq!(written(wine.report(), "terminal"), 10_000, "{how}");
    }
}

#[test]
#[ignore = "needs Wine"]
fn nothing_is_lost_however_the_program_ends() {
    let wine = Wine::new();
    let program = wine.build("windows/endings.cpp", "endings.exe", "");
    for (how, code, state, launches) in [
        ("code", 42, "exited", 2100),
        ("busy", 0, "exited", 2107),
        ("closed", 0, "exited", 2100),
        ("last-thread", 0, "exited", 2100),
        ("killed", 9, "stopped", 2100),
        ("crash", 0xc000_0005_u32 as i32, "stopped", 2100),
    ] {
        let report = wine.record(&[program, how]);
        assert_eq!(
            (&report["exit"]["code"], &report["processes"][0]["state"]),
            (&code.into(), &state.into())
        );
        assert_eq!((report.launches(), report.coverage("totals").as_str()), (launches, "full"));
        assert!(how == "busy" || wine.0.trace_files()[0].metadata().unwrap().len() < 4 << 20);
    }
    assert_eq!(wine.cuwhy(&["check", "trace"]).output().unwrap().status.code(), Some(2));

    let (mut child, _) =
        start(wine.launched(&[program, "waits"]).stdin(Stdio::piped()).stderr(Stdio::null()));
    let running = Report::from(&mut wine.cuwhy(&["report", "trace", "--format=json"]));
    assert_eq!((running.launches(), &running["processes"][0]["state"]), (2100, &"running".into()));
    assert!(child.wait().unwrap().success());
}

#[test]
#[ignore = "needs Wine"]
fn what_cannot_be_seen_is_said() {
    let wine = Wine::new();
    let report =
        wine.record(&[wine.build("windows/endings.cpp", "static.exe", "-DSTATIC_RUNTIME"), "well"]);
    assert_contains!(report.coverage("runtime"), "only the driver calls of a static runtime");
    assert_eq!(report.launches(), 2100);

    let early = wine.0.path(wine.build("windows/early.c", "early.dll", "-shared -DPLUGIN"));
    let report = wine.record(&[wine.build("windows/early.c", "early.exe", &early)]);
    assert_contains!(report.coverage("driver"), "a DLL loaded the driver before");
    fs::remove_file(early).unwrap();
    assert_contains!(wine.record(&["early.exe"]).coverage("processes"), "before it had loaded");

    let flags =
        "--target=i686-pc-windows-msvc -fuse-ld=lld -nostdlib -Wl,-entry:start,-subsystem:console";
    wine.0.compile("clang", "windows/narrow.c", "narrow.exe", flags);
    for (program, status, message) in
        [("narrow.exe", 125, "it is a 32-bit program"), ("absent.exe", 127, "command not found")]
    {
        let output = wine.launched(&[&format!(".\\{program}")]).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert_contains!(stderr(&output), message);
        assert!(!fs::exists(wine.0.trace()).unwrap());
    }
}

#[test]
#[ignore = "needs Wine"]
fn a_pdb_gives_the_line_on_either_system() {
    let wine = Wine::new();
    let library =
        stdout(&succeed(Command::new("x86_64-w64-mingw32-gcc").arg("-print-libgcc-file-name")));
    let flags = format!(
        "--target=x86_64-w64-mingw32 -fuse-ld=lld -g -gcodeview -Wl,--pdb=failures.pdb,-s -L{} {}",
        library.trim().trim_end_matches("libgcc.a"),
        system_driver()
    );
    wine.0.compile("clang", "windows/refused.c", "failures.exe", &flags);
    let place = |report: Report| {
        ["function", "line"].map(|key| report.finding("failed-call")["site"][key].to_string())
    };
    assert_eq!(place(wine.record(&["failures.exe"])), ["\"draw_frame\"", "5"]);

    fs::create_dir(wine.0.path("symbols")).unwrap();
    fs::rename(wine.0.path("failures.pdb"), wine.0.path("symbols/any-name.pdb")).unwrap();
    assert_eq!(place(wine.record(&["failures.exe"])), ["null", "null"]);
    let mut on_linux = wine.0.cuwhy(&["report", "trace", "--format=json", "--symbols", "symbols"]);
    assert_eq!(place(Report::from(&mut on_linux)), ["\"draw_frame\"", "5"]);
}

#[test]
#[ignore = "needs Wine"]
fn the_other_commands_work_and_a_linux_trace_opens() {
    let wine = Wine::new();
    succeed(&mut wine.0.cuwhy(&["demo", "hot-query", "--cured", "-o", "linux"]));
    succeed(&mut wine.cuwhy(&["demo", "hot-query", "-o", "windows"]));
    let [here, there] = [wine.cuwhy(&[]), wine.0.cuwhy(&[])]
        .map(|mut it| Report::from(it.args(["report", "linux", "--format=json"])));
    assert_eq!(here.0, there.0);
    let comparison =
        Report::from(&mut wine.cuwhy(&["compare", "linux", "windows", "--format=json"]));
    assert_eq!(comparison["causes"][0]["id"], "hot-query");
    succeed(&mut wine.cuwhy(&["check", "windows", "--junit", "check.xml"]));
    assert_contains!(stdout(&succeed(&mut wine.cuwhy(&["explain", "hot-query"]))), "Ask once");

    let program = wine.build("windows/refused.c", "queries.exe", "");
    let proof =
        Report::from(&mut wine.cuwhy(&["prove", "--runs=2", "--format=json", program, "queries"]));
    assert_eq!(
        [&proof["trials"][0]["id"], &proof["trials"][0]["same_output"]],
        [&"hot-query".into(), &serde_json::json!(true)]
    );
    let stopped = wine.cuwhy(&["prove", "--timeout=200ms", program, "queries"]).output().unwrap();
    assert_contains!(stderr(&stopped), "did not end within");
}

#[test]
#[ignore = "needs Wine"]
fn python_lines_are_found() {
    let wine = Wine::new();
    for python in env::var("TEST_WINDOWS_PYTHONS").unwrap().split(':') {
        let script = format!("Z:{}", source("course/lines.py").display());
        let packages = crate::software::install_framework(&wine.0);
        crate::software::assert_python_line(
            &wine.record(&[&format!("Z:{python}"), &script, &packages]),
            python,
        );
    }
}
