//! A real GPU, with nvcc, CUPTI and the Python frameworks.

mod causes;
mod ranks;
mod time;

use crate::assert_contains;
use crate::lab::*;
use std::path::Path;
use std::sync::RwLock;

/// A test that judges time has the GPU to itself.
static GPU: RwLock<()> = RwLock::new(());

fn nvcc(lab: &Lab, name: &str, output: &str, flags: &str) -> String {
    lab.compile("nvcc", name, output, &format!("-arch=native -g {flags}"))
}

fn cupti_tracer(lab: &Lab) -> String {
    let toolkit = which::which("nvcc").unwrap().canonicalize().unwrap();
    let toolkit = toolkit.ancestors().nth(2).unwrap().display();
    let flags = format!(
        "-shared -fPIC -I{toolkit}/include -I{toolkit}/extras/CUPTI/include -L{toolkit}/lib64 \
         -L{toolkit}/extras/CUPTI/lib64 -Wl,-rpath,{toolkit}/lib64:{toolkit}/extras/CUPTI/lib64 -lcupti"
    );
    lab.compile("cc", "../../scripts/benchmark/programs/cupti_tracer.c", "tracer.so", &flags)
}

/// The kernels that ran outside graphs, and the nanoseconds that all kernels took.
fn cupti_totals(lab: &Lab) -> Vec<u64> {
    let text = std::fs::read_to_string(lab.path("kernels")).unwrap();
    text.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

/// Runs a script under `cuwhy run`, and prints the report for a person to read.
#[track_caller]
fn workload(lab: &Lab, script: &str, options: &[&str]) -> Report {
    lab.clear();
    let text =
        stderr(&succeed(lab.launched_with(options, "python3").arg(source("gpu").join(script))));
    println!("{}", &text[text.rfind("cuwhy: ").unwrap()..]);
    lab.report()
}

/// Bare, under `cuwhy run`, and under a bare preload with CUPTI counting the same run's kernels.
#[track_caller]
fn verify(lab: &Lab, words: &[&str]) -> Report {
    let _shared = GPU.read();
    lab.clear();
    let mut counted = lab.preloaded(words[0]);
    counted.env("CUWHY_DIR", lab.path("counted")).env("CUDA_INJECTION64_PATH", cupti_tracer(lab));
    counted.env("CUPTI_TRACER_OUTPUT", lab.path("kernels"));
    let _ = std::fs::remove_dir_all(lab.path("counted"));
    let [bare, launched, counted] = std::thread::scope(|scope| {
        let start = |mut command: std::process::Command| {
            scope.spawn(move || succeed(command.args(&words[1..])))
        };
        [lab.bare(words[0]), lab.launched(words[0]), counted]
            .map(start)
            .map(|run| run.join().unwrap())
    });
    assert_eq!([stdout(&launched), stdout(&counted)], [stdout(&bare), stdout(&bare)]);

    let beside_cupti = Report::from(&mut lab.cuwhy(&["report", "counted", "--format", "json"]));
    let by_cupti = cupti_totals(lab)[0];
    let report = lab.report();
    println!("{words:?}: {} launches, and {by_cupti} by CUPTI", beside_cupti.launches());
    assert_eq!(beside_cupti.launches(), by_cupti);
    for report in [&report, &beside_cupti] {
        assert!(
            !report.has("failed-call") && !report.has("no-gpu-work"),
            "{:#}",
            report["findings"]
        );
        assert!(report.list("kernels").iter().all(|kernel| kernel["name"] != "(other)"));
        assert_eq!([report.coverage("driver"), report.coverage("runtime")], ["full", "full"]);
        assert_eq!(report["simulated"], false);
    }
    report
}

fn python(script: &str) -> Report {
    verify(&Lab::real(), &["python3", source("gpu").join(script).to_str().unwrap()])
}

#[test]
#[ignore = "needs a GPU"]
fn an_nvcc_program_with_each_kind_of_runtime() {
    let lab = Lab::real();
    for flags in ["", "-Xlinker -s", "-cudart shared", "-default-stream per-thread"] {
        let report = verify(&lab, &[&nvcc(&lab, "gpu/healthy.cu", "program", flags)]);
        let kernel = report.kernel("void add<int>(int*, int)");
        assert_eq!(
            [&kernel["launches"], &kernel["captured"], &report["graphs"][0]["launches"]],
            [321, 5, 10]
        );
        assert_eq!(report.call("cudaLaunchKernel")["count"], 305);
        assert_eq!(report.entry("copies", "direction", "to_device")["bytes"], 4096);
    }
    let plugin = nvcc(&lab, "gpu/healthy.cu", "plugin.so", "-shared -Xcompiler -fPIC -DPLUGIN");
    assert_eq!(
        verify(&lab, &[&lab.program("loading/host.c", "-Wl,-z,nodelete"), &plugin, "4098", "1"])
            .launches(),
        321
    );
}

#[test]
#[ignore = "needs a GPU"]
fn failures_carry_the_drivers_explanation() {
    let (lab, _shared) = (Lab::real(), GPU.read());
    let report = lab.record(&[&nvcc(&lab, "gpu/unchecked.cu", "program", "")]);
    assert_eq!(report.problems(), ["failed-call"; 3]);
    let launch = &report["findings"][0];
    assert_eq!([&launch["evidence"]["count"], &launch["site"]["line"]], [10, 7]);
    assert_eq!(launch["evidence"]["kernel"], "fill(float*)");
    assert_contains!(launch["evidence"]["explanation"], "2048");
    assert_contains!(report.entry("failures", "call", "cudaSetDevice")["explanation"], "9");
}

#[test]
#[ignore = "needs a GPU"]
fn the_shims_own_calls_log_no_errors() {
    let (lab, _shared) = (Lab::real(), GPU.read());
    let program = nvcc(&lab, "gpu/healthy.cu", "program", "");
    let lines = |mut command: std::process::Command| {
        stderr(&succeed(command.env("CUDA_LOG_FILE", "stderr"))).lines().count()
    };
    assert_eq!(lines(lab.preloaded(&program)), lines(lab.bare(&program)));
}

#[test]
#[ignore = "needs a GPU"]
fn pytorch_training_with_forked_loaders() {
    assert!(python("torch_train.py").launches() > 5000);
}

#[test]
#[ignore = "needs a GPU"]
fn pytorch_graph_capture() {
    assert_eq!(python("torch_graph.py")["graphs"][0]["launches"], 50);
}

#[test]
#[ignore = "needs a GPU"]
fn cupy() {
    assert!(python("cupy_solve.py").launches() > 200);
}

#[test]
#[ignore = "needs a GPU"]
fn jax() {
    let report = python("jax_train.py");
    assert!(report.launches() > 200 && report["frames"]["count"] == 100, "{}", report["frames"]);
}

#[test]
#[ignore = "needs a GPU"]
fn triton() {
    assert!(number(&python("triton_add.py").kernel("add")["launches"]) >= 100);
}

#[test]
#[ignore = "needs a GPU"]
fn pytorch_with_a_profiler_attached_too() {
    let (lab, _shared) = (Lab::real(), GPU.read());
    let script = source("gpu/torch_graph.py");
    let script = script.to_str().unwrap();
    let inside = || {
        std::fs::read_dir("/opt/nvidia/nsight-compute")
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
            .join("host/target-linux-x64/nsys")
    };
    let nsys = which::which("nsys").unwrap_or_else(|_| inside());
    let nsys = [
        "timeout",
        "-sKILL",
        "100",
        nsys.to_str().unwrap(),
        "profile",
        "-t",
        "cuda",
        "-s",
        "none",
        "--cpuctxsw=none",
        "-o",
        "nsys",
        "-f",
        "true",
    ];
    let (run, trace) = (CUWHY.to_str().unwrap(), lab.trace());
    let run = [run, "run", "-o", &trace, "--"];

    let expected = stdout(&succeed(lab.bare("python3").arg(script)));
    let python = ["python3", script];
    for words in [
        [&run[..], &python, &["--profile"]].concat(),
        [&run[..], &nsys, &python].concat(),
        [&nsys[..], &run, &python].concat(),
    ] {
        lab.clear();
        assert_contains!(stdout(&succeed(lab.bare(words[0]).args(&words[1..]))), expected);
        let report = lab.report();
        assert_eq!(report["graphs"][0]["launches"], 50, "{words:?}");
        assert!(!report.has("failed-call"), "{:#}", report["findings"]);
    }
    assert!(
        ["nsys.qdstrm", "nsys.nsys-rep"].iter().any(|file| Path::new(&lab.path(file)).exists())
    );
}
