//! Time on the GPU, against CUPTI's.

use super::*;

fn timed(lab: &Lab, program: &str, mode: &str, patch: &str) -> (Report, String) {
    lab.clear();
    let output = succeed(lab.launched(program).env("CUWHY_GPU", mode).env("CUWHY_PATCH", patch));
    (lab.report(), stdout(&output))
}

/// The link's speed differs from run to run, so copies are held to their own run's events.
fn copies_ns(printed: &str) -> u64 {
    printed.lines().next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn sampled_times_agree_with_cupti() {
    let lab = Lab::real();
    let program = nvcc(&lab, "gpu/timing.cu", "program", "");
    let tracer = cupti_tracer(&lab);
    let _alone = GPU.write();
    let (exact, printed) = timed(&lab, &program, "exact", "1");
    succeed(
        lab.bare(&program)
            .env("CUDA_INJECTION64_PATH", tracer)
            .env("CUPTI_TRACER_OUTPUT", lab.path("kernels")),
    );
    let all: u64 = exact.list("kernels").iter().map(|kernel| number(&kernel["gpu_ns"])).sum();
    assert!(
        (all as f64 / cupti_totals(&lab)[1] as f64 - 1.0).abs() < 0.01,
        "{all} against {:?}",
        cupti_totals(&lab)
    );
    for (name, occupancy) in printed.lines().skip(1).map(|line| line.split_once(' ').unwrap()) {
        assert_eq!(format!("{:.6}", exact.kernel(name)["occupancy"].as_f64().unwrap()), occupancy);
    }
    let copies = exact.entry("copies", "direction", "to_device");
    assert_eq!(copies["gpu_timing"], "exact");
    let error = number(&copies["gpu_ns"]) as f64 / copies_ns(&printed) as f64 - 1.0;
    assert!(error.abs() <= 0.15, "{copies} against {printed}");
    let in_graph = exact.kernel("in_graph(int)");
    assert_eq!([&in_graph["replayed"], &in_graph["launches"]], [400, 0]);

    let mut wrong = Vec::new();
    // Without the runtime's hooks, only the driver's show the context being reset.
    for patch in ["1", "0"] {
        let (sampled, printed) = timed(&lab, &program, "sampled", patch);
        let graph = ("steady graph", &sampled["graphs"][0], in_graph);
        let own = serde_json::json!({ "gpu_ns": copies_ns(&printed) });
        let copies = ("steady copies", sampled.entry("copies", "direction", "to_device"), &own);
        let kernels =
            exact.list("kernels").iter().map(|kernel| (kernel["name"].as_str().unwrap(), kernel));
        let kernels = kernels.filter(|(name, _)| {
            ["steady", "varying", "tiny"].iter().any(|it| name.starts_with(it))
        });
        let kernels = kernels.map(|(name, truth)| (name, sampled.kernel(name), truth));
        for (name, found, truth) in kernels.chain([graph, copies]) {
            let [truth_ns, found_ns, low, high] = [
                &truth["gpu_ns"],
                &found["gpu_ns"],
                &found["gpu_range_ns"][0],
                &found["gpu_range_ns"][1],
            ]
            .map(|ns| ns.as_f64().unwrap_or(f64::NAN));
            let [error, low, high] = [found_ns, low, high].map(|ns| 100.0 * (ns / truth_ns - 1.0));
            println!("{name:28} {error:+6.1}%  ({low:+.1} to {high:+.1})");
            let holds = if name.starts_with("steady") {
                error.abs() <= 5.0
            } else {
                low <= 0.0 && high >= 0.0
            };
            wrong.extend((!holds).then(|| name.to_string()));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
#[ignore = "needs a GPU"]
fn global_capture_survives_other_threads_being_sampled() {
    let (lab, _shared) = (Lab::real(), GPU.read());
    let program = nvcc(&lab, "gpu/capture_threads.cu", "program", "");
    assert_eq!(stdout(&lab.unchanged(&[&program])), "0 3000 1\n");
    let report = lab.report();
    let kernel = report.kernel("count(int*)");
    assert_eq!([&kernel["replayed"], &kernel["captured"]], [3000, 3000]);
    assert_eq!(kernel["gpu_timing"], "sampled");
}

#[test]
#[ignore = "needs a GPU"]
fn a_compiled_models_replays_appear_as_work() {
    let (lab, _alone) = (Lab::real(), GPU.write());
    let report = workload(&lab, "torch_compile.py", &[]);
    let graph = &report["graphs"][0];
    assert!(number(&graph["launches"]) > 1990 && number(&graph["kernels"]) >= 4, "{graph}");
    assert!(number(&graph["gpu_ns"]) * 2 > number(&report["working_ns"]), "{graph}");
    assert_eq!(report.problems(), [""; 0]);
}
