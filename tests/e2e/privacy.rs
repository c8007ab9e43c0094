//! A trace holds no secret, no console text and no memory, and is its owner's alone.

use crate::assert_contains;
use crate::lab::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

fn files(lab: &Lab) -> Vec<std::path::PathBuf> {
    fs::read_dir(lab.trace()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn secrets_and_console_text_reach_no_file() {
    let lab = Lab::new();
    let mut command = lab.launched(&lab.program("console/print.cpp", ""));
    command.args([
        "printf",
        "--token=hunter2",
        "--password",
        "hunter2",
        "postgres://me:hunter2@db/x",
        "--steps=5",
    ]);
    command.envs(
        ["CUDA_TOKEN", "CUDA_LICENSE_KEY", "NVIDIA_API_KEY", "RANK", "OTHER"]
            .map(|name| (name, "hunter2")),
    );
    let output = succeed(command.env("CUDA_MODULE_LOADING", "LAZY"));
    assert!(!stderr(&output).contains("hunter2"));
    assert_eq!(files(&lab).len(), 2);
    for file in files(&lab) {
        let bytes = String::from_utf8_lossy_owned(fs::read(&file).unwrap());
        assert!(!bytes.contains("hunter2") && !bytes.contains(&".".repeat(16)), "{file:?}");
    }
    let report = lab.report();
    assert_eq!(report["system"]["settings"]["CUDA_MODULE_LOADING"], "LAZY");
    assert_contains!(
        report["processes"][0]["command"],
        r#""--token=***","--password","***","postgres://***@db/x","--steps=5""#
    );
}

#[test]
fn traces_are_private_unless_shared() {
    let lab = Lab::new();
    let program = lab.program("launches.c", "");
    let (run, preload) = (
        format!("{} run -o trace", CUWHY.display()),
        format!("CUWHY_DIR=trace LD_PRELOAD={}", *SHIM),
    );
    for (prefix, others) in [
        (run.clone(), 0),
        (preload.clone(), 0),
        (format!("{run} --share"), 0o044),
        (format!("CUWHY_SHARE=1 {preload}"), 0o044),
    ] {
        lab.clear();
        succeed(lab.bare("sh").args(["-c", &format!("umask 022; {prefix} {program}")]));
        for path in files(&lab).into_iter().chain([lab.trace().into()]) {
            assert_eq!(
                path.metadata().unwrap().permissions().mode() & 0o066,
                others,
                "{prefix}: {path:?}"
            );
        }
    }
}
