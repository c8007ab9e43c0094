//! NVIDIA's libraries and OpenGL, through stand-ins.

use crate::assert_contains;
use crate::lab::*;

fn program(lab: &Lab) -> String {
    for (name, hidden) in [
        ("libcufft.so.12", "egl*"),
        ("libEGL.so.1", "cufft*; nccl*"),
        ("libGL.so.1", "cufft*; nccl*"),
    ] {
        std::fs::write(lab.path("exports"), format!("{{ local: {hidden}; }};")).unwrap();
        lab.library("course/libraries.c", name, "-Wl,--version-script=exports");
    }
    lab.program("course/libraries.c", "-l:libcufft.so.12 -l:libEGL.so.1")
}

#[test]
fn plans_buffers_and_their_calls_are_seen() {
    let lab = Lab::new();
    let report = lab.record(&[&program(&lab)]);
    assert_eq!(report.entry("plans", "name", "4096 C2C")["count"], 50);
    assert_eq!(report.entry("plans", "name", "64x32 R2C in batches of 5")["count"], 1);
    assert_eq!(report["gl_buffers"][0]["name"], "GL_DYNAMIC_DRAW, 4096 bytes");
    for (call, layer) in [("cufftExecC2C", "library"), ("glTexSubImage2D", "gl")] {
        assert_eq!(
            (&report.call(call)["count"], &report.call(call)["layer"]),
            (&50.into(), &layer.into())
        );
    }
    assert_eq!(report.kernel("advance")["launches"], 50);
    assert_eq!(report.problems()[..2], ["failed-call", "setup-in-loop"]);
    assert_contains!(
        report.finding("failed-call")["summary"],
        "cufftPlan1d failed 1 time with status 8"
    );
    assert_eq!(report.finding("setup-in-loop")["evidence"]["sizes"][0], "4096 C2C");
}

#[test]
fn opengl_alone_leaves_no_trace() {
    let lab = Lab::new();
    assert!(lab.unchanged(&[&program(&lab), "only-gl"]).status.success());
    assert!(lab.trace_files().is_empty());
}
