//! Software that nobody here wrote gives the same results under the preload.

use crate::assert_contains;
use crate::hazards::assert_unobserved;
use crate::lab::*;

fn same(script: &str) -> String {
    let lab = Lab::new();
    let output =
        lab.unchanged(&["bash", "-ec", &format!("rm -rf work; mkdir work; cd work; {script}")]);
    assert!(output.status.success(), "{output:?}");
    stdout(&output)
}

#[test]
#[ignore = "needs other software"]
fn bash() {
    let script = "trap 'echo trapped' USR1; kill -USR1 $$; cat <(seq 3) | sort -r; (exit 3) & wait $! || echo $?; \
                  yes | head -1; coproc cat; echo back >&${COPROC[1]}; read -u ${COPROC[0]} word; echo $word";
    assert_eq!(same(script), "trapped\n3\n2\n1\n3\ny\nback\n");
}

#[test]
#[ignore = "needs other software"]
fn git() {
    let script = "export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@example.org,DATE=2020-01-01T00:00:00Z}; git init -q -b main .; \
                  for i in $(seq 20); do seq $i > f$i; git add .; git commit -qm $i; done; \
                  git gc -q; git clone -q --no-local . copy; git -C copy fsck; git -C copy log --stat";
    assert_contains!(same(script), "f20 | 20");
}

#[test]
#[ignore = "needs other software"]
fn a_cargo_build() {
    let script = "unset CARGO_TARGET_DIR; cargo init -q --name hello --vcs none; echo 'fn main() {}' > build.rs; \
                  cargo build -q --release; target/release/hello; sha256sum target/release/hello";
    assert_contains!(same(script), "Hello, world!");
}

#[test]
#[ignore = "needs other software"]
fn node() {
    let script = r#"node -e '
        const { Worker } = require("worker_threads");
        console.log(require("child_process").execSync("echo child").toString().trim());
        new Worker("require(`worker_threads`).parentPort.postMessage(6 * 7)", { eval: true }).on("message", console.log);'"#;
    assert_eq!(same(script), "child\n42\n");
}

/// The tests that failed, and how many ran.
fn cpython(command: &mut std::process::Command, tests: &str) -> Vec<String> {
    let output =
        stdout(&command.args(["-m", "test", "-v"]).args(tests.split(' ')).output().unwrap());
    assert_contains!(output, "Total duration");
    let is_outcome = |line: &&str| {
        ["FAIL:", "ERROR:", "OK", "FAILED", "Ran "].iter().any(|start| line.starts_with(start))
    };
    output
        .lines()
        .filter(is_outcome)
        .map(|line| line.split(" in ").next().unwrap().into())
        .collect()
}

fn same_in_cpython(tests: &str) {
    let (lab, python) = (Lab::new(), std::env::var("TEST_PYTHON").expect("run scripts/test"));
    let [bare, traced] = std::thread::scope(|scope| {
        let runs = [lab.bare(&python), lab.preloaded(&python)]
            .map(|mut command| scope.spawn(move || cpython(&mut command, tests)));
        runs.map(|run| run.join().unwrap())
    });
    println!("{bare:?}");
    assert!(bare.iter().any(|line| line.starts_with("Ran ")));
    assert_eq!(traced, bare);
}

#[test]
#[ignore = "needs other software"]
fn cpython_ctypes_and_threads() {
    same_in_cpython("test_ctypes test_threading");
}

#[test]
#[ignore = "needs other software"]
fn lengthy_cpython_subprocesses_signals_and_io() {
    // That one fails at random by itself in 3.11.2 (CPython's gh-110647).
    same_in_cpython("test_subprocess test_signal test_io -i test_stress_modifying_handlers");
}

#[test]
#[ignore = "needs other software"]
fn jemalloc_and_tcmalloc() {
    let lab = Lab::new();
    let program = lab.program("hazards/forks.c", "");
    for allocator in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"] {
        let expected = succeed(lab.bare(&program).env("LD_PRELOAD", allocator));
        assert_eq!(stderr(&expected), "");
        for preload in [format!("{allocator}:{}", *SHIM), format!("{}:{allocator}", *SHIM)] {
            lab.clear();
            assert_eq!(succeed(lab.preloaded(&program).env("LD_PRELOAD", preload)), expected);
            assert_eq!(lab.report().launches(), 70);
        }
    }
}

#[test]
#[ignore = "needs other software"]
fn address_sanitizer() {
    let lab = Lab::new();
    for flags in ["-fsanitize=address", "-fsanitize=address -static-libasan"] {
        assert_eq!(
            stdout(&lab.unchanged(&[&lab.program("hazards/sanitized.c", flags)])),
            "caught\n"
        );
        assert_eq!(lab.report().launches(), 7);
    }
    lab.clear();
    let program = lab.program("hazards/sanitized.c", "-fsanitize=address -DOWN_OPTIONS");
    assert_eq!(stdout(&lab.launched(&program).output().unwrap()), "caught\n");
}

#[test]
#[ignore = "needs other software"]
fn thread_sanitizer() {
    let lab = Lab::new();
    let program = lab.program("faults/midway.c", "-fsanitize=thread");
    assert_eq!(lab.record(&["setarch", "-R", &program, "true"]).launches(), 300_002);
}

#[test]
#[ignore = "needs other software"]
fn a_musl_program_is_reported_as_unseen() {
    let lab = Lab::new();
    assert_unobserved(&lab, &lab.compile("musl-gcc", "hazards/invisible.c", "program", ""), "musl");
}

#[test]
#[ignore = "needs other software"]
fn a_go_programs_console_is_reported_as_unseen() {
    let lab = Lab::new();
    let mut go = lab.bare("go");
    go.env("CGO_LDFLAGS", format!("-L{} -lcuda", *SIMULATED)).env("GOCACHE", lab.path("cache"));
    succeed(go.args(["build", "-o", "program"]).arg(source("hazards/invisible.go")));
    let report = lab.record(&[&lab.path("program")]);
    assert_eq!(report.call("cuInit")["count"], 1);
    assert_contains!(report.coverage("console"), "Go writes");
}

/// `TEST_PYTHONS` lists further interpreters to try, with colons between them.
#[test]
#[ignore = "needs Python"]
fn a_call_is_placed_at_the_users_line_of_python() {
    let lab = Lab::new();
    let packages = install_framework(&lab);
    let daemon = lab.library("course/daemon.c", "libdaemon.so", "");
    let others = std::env::var("TEST_PYTHONS").unwrap_or_default();
    for python in others.split_terminator(':').chain(["python3"]) {
        let report = lab.record(&[python, source("course/lines.py").to_str().unwrap(), &packages]);
        assert_python_line(&report, python);
        lab.record(&[python, source("course/daemon.py").to_str().unwrap(), &daemon]);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_kernel_is_placed_at_the_line_of_python_that_launches_it_most() {
    let lab = Lab::new();
    let library = lab.library("course/launches.c", "liblaunches.so", "");
    let report = lab.record(&["python3", source("course/launches.py").to_str().unwrap(), &library]);
    assert_eq!(report["kernels"][0]["launches"], 500_002);
    assert_eq!(report["kernels"][0]["site"]["line"], 9);
}

/// Returns the folder that `lines.py` imports it from.
pub fn install_framework(lab: &Lab) -> String {
    let packages = lab.path("site-packages");
    std::fs::create_dir_all(&packages).unwrap();
    let framework = "import ctypes\ndef allocate():\n    ctypes.CDLL('nvcuda' if __import__('os').name == 'nt' else 'libcuda.so.1').cuMemAlloc_v2(None, 4)\n";
    std::fs::write(format!("{packages}/framework.py"), framework).unwrap();
    packages
}

pub fn assert_python_line(report: &Report, python: &str) {
    let site = &report.finding("failed-call")["site"];
    assert_eq!(site["function"], "größe", "{python}");
    assert_eq!(site["line"], 12, "{python}");
    assert_contains!(site["file"], "lines.py");
}
