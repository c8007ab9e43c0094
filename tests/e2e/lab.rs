//! A scratch folder in which programs are built, run and reported on.

use serde_json::Value;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs};
use tempfile::TempDir;

/// `TEST_CUWHY` lets the tests run on a machine that they were copied to.
pub static CUWHY: LazyLock<PathBuf> = LazyLock::new(|| {
    fs::canonicalize(env::var_os("TEST_CUWHY").unwrap_or(env!("CARGO_BIN_EXE_cuwhy").into()))
        .unwrap()
});
pub static SHIM: LazyLock<String> = LazyLock::new(|| ask(&["lib"]));
pub static SIMULATED: LazyLock<String> = LazyLock::new(|| ask(&["lib", "--simulated-driver"]));

fn ask(arguments: &[&str]) -> String {
    stdout(&succeed(Command::new(&*CUWHY).args(arguments))).trim().into()
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}{}",
        output.status,
        stdout(&output),
        stderr(&output)
    );
    output
}

/// Starts the command, and returns once it has printed its first line.
pub fn start(command: &mut Command) -> (Child, String) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (child, line)
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// `TEST_COMPILERS` starts the names of another platform's.
pub fn compiler(name: &str) -> String {
    env::var("TEST_COMPILERS").unwrap_or_default() + name
}

pub fn source(name: &str) -> PathBuf {
    fs::canonicalize("tests/programs").unwrap().join(name)
}

pub struct Lab {
    folder: TempDir,
    libraries: String,
}

impl Lab {
    fn with_libraries(libraries: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Self { libraries: format!("{}:{libraries}", folder.path().display()), folder }
    }

    /// Programs find the simulated driver.
    pub fn new() -> Self {
        Self::with_libraries(&SIMULATED)
    }

    /// Programs find the machine's own driver, if it has one.
    pub fn real() -> Self {
        Self::with_libraries(&env::var("LD_LIBRARY_PATH").unwrap_or_default())
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    pub fn trace(&self) -> String {
        self.path("trace")
    }

    pub fn trace_files(&self) -> Vec<PathBuf> {
        cuwhy::trace::process_files(Path::new(&self.trace())).unwrap_or_default()
    }

    pub fn clear(&self) {
        let _ = fs::remove_dir_all(self.trace());
    }

    /// `flags` is split at spaces.
    #[track_caller]
    pub fn compile(&self, compiler: &str, name: &str, output: &str, flags: &str) -> String {
        let output = self.path(output);
        fs::create_dir_all(Path::new(&output).parent().unwrap()).unwrap();
        let mut command = self.bare(compiler);
        command.arg("-I").arg(source("")).arg(source(name)).args([
            "-o",
            &output,
            "-L",
            &self.path(""),
        ]);
        succeed(command.args(flags.split_whitespace()));
        output
    }

    fn cc(&self, name: &str, output: &str, flags: &str) -> String {
        let compiler = &compiler(if name.ends_with(".cpp") { "g++" } else { "gcc" });
        let flags =
            format!("-g -O1 -pthread -Wl,--as-needed {flags} -L {} -lcuda -ldl", *SIMULATED);
        self.compile(compiler, name, output, &flags)
    }

    pub fn program(&self, name: &str, flags: &str) -> String {
        self.cc(name, Path::new(name).file_stem().unwrap().to_str().unwrap(), flags)
    }

    pub fn library(&self, name: &str, output: &str, flags: &str) -> String {
        let plugin = if flags.contains("-DPLUGIN") { "" } else { "-DPLUGIN" };
        self.cc(name, output, &format!("-shared -fPIC {plugin} {flags}"))
    }

    pub fn bare(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env("LD_LIBRARY_PATH", &self.libraries)
            .stdin(Stdio::null());
        command
    }

    pub fn preloaded(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.bare(program);
        command.env("LD_PRELOAD", &*SHIM).env("CUWHY_DIR", self.trace());
        command
    }

    pub fn cuwhy(&self, arguments: &[&str]) -> Command {
        let mut command = self.bare(&*CUWHY);
        command.args(arguments);
        command
    }

    /// Under `cuwhy run`.
    pub fn launched(&self, program: &str) -> Command {
        self.launched_with(&[], program)
    }

    pub fn launched_with(&self, options: &[&str], program: &str) -> Command {
        self.cuwhy(&[&["run", "-o", &self.trace()], options, &["--", program]].concat())
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        Report::from(&mut self.cuwhy(&["report", &self.trace(), "--format", "json"]))
    }

    /// Runs the command line bare and under the shim, and insists that nothing differs.
    #[track_caller]
    pub fn unchanged(&self, words: &[&str]) -> Output {
        self.clear();
        let [bare, traced] = [self.bare(words[0]), self.preloaded(words[0])]
            .map(|mut command| command.args(&words[1..]).output().unwrap());
        assert_ne!(
            bare.status.code(),
            Some(99),
            "a check in the program failed: {}",
            stderr(&bare)
        );
        assert_eq!(
            (traced.status, stdout(&traced), stderr(&traced)),
            (bare.status, stdout(&bare), stderr(&bare))
        );
        assert_eq!(traced, bare);
        traced
    }

    /// The same, for a command that succeeds and calls CUDA.
    #[track_caller]
    pub fn record(&self, words: &[&str]) -> Report {
        let output = self.unchanged(words);
        assert!(
            output.status.success(),
            "{}: {}{}",
            output.status,
            stdout(&output),
            stderr(&output)
        );
        self.report()
    }
}

pub struct Report(pub Value);

impl std::ops::Deref for Report {
    type Target = Value;
    fn deref(&self) -> &Value {
        &self.0
    }
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a count"))
}

impl Report {
    #[track_caller]
    pub fn from(command: &mut Command) -> Self {
        Self(serde_json::from_slice(&succeed(command).stdout).unwrap())
    }

    pub fn list(&self, list: &str) -> &[Value] {
        self[list].as_array().unwrap()
    }

    #[track_caller]
    pub fn entry(&self, list: &str, key: &str, value: &str) -> &Value {
        let entry = self.list(list).iter().find(|entry| entry[key] == value);
        entry.unwrap_or_else(|| panic!("no {value} in {:#}", self[list]))
    }

    #[track_caller]
    pub fn call(&self, name: &str) -> &Value {
        self.entry("calls", "name", name)
    }

    #[track_caller]
    pub fn kernel(&self, name: &str) -> &Value {
        self.entry("kernels", "name", name)
    }

    #[track_caller]
    pub fn finding(&self, id: &str) -> &Value {
        self.entry("findings", "id", id)
    }

    pub fn launches(&self) -> u64 {
        self.list("kernels").iter().map(|kernel| number(&kernel["launches"])).sum()
    }

    /// The ids of the errors and warnings, in order.
    pub fn problems(&self) -> Vec<&str> {
        let serious = self.list("findings").iter().filter(|finding| finding["severity"] != "note");
        serious.map(|finding| finding["id"].as_str().unwrap()).collect()
    }

    pub fn has(&self, id: &str) -> bool {
        self.problems().contains(&id)
    }

    /// Such as "partial: the reason".
    #[track_caller]
    pub fn coverage(&self, area: &str) -> String {
        let entry = self.entry("coverage", "area", area);
        [&entry["state"], &entry["why"]]
            .map(Value::as_str)
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(": ")
    }
}

#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $part:expr) => {{
        let (text, part) = ($text.to_string(), $part.to_string());
        assert!(text.contains(&part), "{part:?} is not in:\n{text}");
    }};
}
