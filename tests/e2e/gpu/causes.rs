//! Sites, libraries, OpenGL and the findings on a real GPU.

use super::*;

#[test]
#[ignore = "needs a GPU"]
fn smoke_passes() {
    let _alone = GPU.write();
    println!("{}", stdout(&succeed(&mut Lab::real().cuwhy(&["smoke", "--require-gpu"]))));
}

#[test]
#[ignore = "needs a GPU"]
fn the_real_driver_conforms() {
    let _shared = GPU.read();
    crate::loading::conform(&Lab::real());
}

#[test]
#[ignore = "needs a GPU"]
fn an_item_is_placed_at_its_python_line() {
    let (lab, _alone) = (Lab::real(), GPU.write());
    let report = workload(&lab, "torch_item.py", &["--nvtx"]);
    assert_eq!(report.problems(), ["sync-heavy"]);
    let finding = report.finding("sync-heavy");
    assert_contains!(finding["site"]["file"], "torch_item.py");
    assert_eq!(finding["site"]["line"], 13);
    assert_contains!(finding["fix"], ".item()");
    assert_eq!(report.entry("phases", "name", "step #")["count"], 20_000);
    assert_eq!(report.call("ncclAllReduce")["count"], 1);
    assert!(
        report
            .list("calls")
            .iter()
            .any(|call| call["name"].as_str().unwrap().starts_with("ncclCommInit"))
    );
}

#[test]
#[ignore = "needs a GPU"]
fn generation_is_launch_bound_and_host_arrays_are_pageable() {
    let (lab, _alone) = (Lab::real(), GPU.write());
    let report = workload(&lab, "transformers_generate.py", &[]);
    // Some versions of PyTorch have cuDNN compile its attention for each new length.
    assert!(report.has("launch-bound") && !report.has("host-bound"), "{:#}", report["findings"]);
    assert!((299..=301).contains(&number(&report["frames"]["count"])), "{}", report["frames"]);
    let report = workload(&lab, "numba_stencil.py", &[]);
    assert!(report.has("pageable-copy") && report["frames"]["count"] == 100, "{:#}", report.0);
}

#[test]
#[ignore = "needs a GPU"]
fn libraries_ranges_and_profiled_parts_are_seen() {
    let (lab, _shared) = (Lab::real(), GPU.read());
    let program = nvcc(&lab, "gpu/libraries.cu", "program", "-lcufft -lcublas -lcurand");
    succeed(&mut lab.launched_with(&["--nvtx"], &program));
    let report = lab.report();
    for size in ["4096 C2C in batches of 2", "64x32 R2C in batches of 5"] {
        assert_eq!(report.entry("plans", "name", size)["count"], 3);
    }
    for (call, count) in [
        ("cufftExecC2C", 30),
        ("cufftDestroy", 6),
        ("cublasCreate", 1),
        ("curandDestroyGenerator", 1),
    ] {
        assert_eq!([&report.call(call)["count"], &report.call(call)["failed"]], [count, 0]);
    }
    assert_eq!(report.entry("phases", "name", "transform")["count"], 3);
    let kernel = report.kernel("mark()");
    assert_eq!([&kernel["site"]["line"], &kernel["launches"]], [22, 3]);
    assert_eq!([&kernel["debug"], &kernel["compiled_at_start"]], [false, false]);
    assert_eq!(kernel["toolkit"], report["system"]["runtime"]);
    assert!(!report.has("failed-call"), "{:#}", report["findings"]);

    lab.clear();
    succeed(lab.launched(&program).arg("profile"));
    assert_eq!(lab.report().kernel("mark()")["launches"], 1);
}

#[test]
#[ignore = "needs a GPU"]
fn a_headless_programs_shared_pixel_buffer_is_seen() {
    let lab = Lab::real();
    let program = nvcc(&lab, "gpu/interop.cu", "program", "-ldl");
    let _alone = GPU.write();
    assert_eq!(stdout(&lab.unchanged(&[&program])), "200 0 0\n");
    let report = lab.report();
    println!("{}", stdout(&succeed(&mut lab.cuwhy(&["report", "trace"]))));
    assert_eq!(report["gl_buffers"][0]["name"], "GL_DYNAMIC_DRAW, 4194304 bytes");
    for call in ["cudaGraphicsMapResources", "glTexSubImage2D", "eglSwapBuffers"] {
        assert_eq!(report.call(call)["count"], 200);
    }
    assert_eq!(report["frames"]["marker"], "eglSwapBuffers");
    assert!(!report.has("gl-interop-stall"));
}

#[test]
#[ignore = "needs a GPU"]
fn a_neighbour_is_named_and_a_contained_program_is_not_its_own() {
    let (lab, _alone) = (Lab::real(), GPU.write());
    let demo = ["demo", "gpu-contention", "--format", "json"];
    let report = Report::from(&mut lab.cuwhy(&demo));
    assert_eq!(report.finding("gpu-contention")["evidence"]["name"], "cuwhy-test-apps");
    let contained = |cured: &[&str]| {
        Report::from(
            lab.bare("unshare").args(["-pf", "--mount-proc"]).arg(&*CUWHY).args(demo).args(cured),
        )
    };
    assert_eq!(contained(&["--cured"])["devices"][0]["neighbours"], serde_json::json!([]));
    assert_eq!(contained(&[]).problems(), ["gpu-contention"]);
}
