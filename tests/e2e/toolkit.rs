//! NVIDIA's own compiler and runtimes, with no driver. `scripts/test` fetches them.

use crate::assert_contains;
use crate::lab::*;
use proptest::prelude::*;
use std::fs;

/// The include and library folders of CUDA 11.8, 12.9 or 13.0.
fn folders(major: u32) -> (String, String) {
    let root =
        format!("{}/cuda{major}/nvidia", std::env::var("TEST_TOOLS").expect("run scripts/test"));
    let runtime = format!("{root}/{}", if major == 13 { "cu13" } else { "cuda_runtime" });
    (format!("-I{runtime}/include -I{root}/cuda_nvcc/include"), format!("{runtime}/lib"))
}

fn nvcc(lab: &Lab, name: &str, output: &str, flags: &str) -> String {
    let (_, libraries) = folders(13);
    lab.compile(
        &format!("{libraries}/../bin/nvcc"),
        name,
        output,
        &format!("-L{libraries} {flags}"),
    )
}

fn host_compiler(lab: &Lab, major: u32, runtime: &str, output: &str, flags: &str) -> String {
    let (include, mut libraries) = folders(major);
    if let Ok(platform) = std::env::var("TEST_RUNTIMES") {
        libraries = libraries.replace(&format!("/cuda{major}/"), &format!("/{platform}{major}/"));
    }
    fs::copy(source("toolkit/properties.cu"), lab.path("properties.cpp")).unwrap();
    let flags = format!(
        "{include} {libraries}/{runtime} -Wl,-rpath,{libraries} -ldl -lrt -pthread {flags}"
    );
    lab.compile(&compiler("g++"), &lab.path("properties.cpp"), output, &flags)
}

/// Only x86-64 is tested with 11.8.
fn is_fetched(major: u32) -> bool {
    major > 11 || std::env::var_os("TEST_RUNTIMES").is_none()
}

/// A lab in which no driver can be loaded, whatever the machine has.
fn driverless() -> Lab {
    let lab = Lab::new();
    fs::write(lab.path("libcuda.so.1"), "").unwrap();
    lab
}

#[track_caller]
fn assert_failed(report: &Report, times: u64) {
    let call = report.call("cudaGetDeviceProperties");
    assert_eq!([&call["count"], &call["failed"]], [times, times]);
    assert_eq!(call["layer"], "runtime");
    assert_eq!(report.list("calls").len(), 1);
    assert_eq!(report["failures"][0]["count"], times);
    assert_eq!(report["failures"][0]["status_name"], "cudaErrorInsufficientDriver");
    assert_eq!(report.problems()[0], "failed-call");
    assert_eq!(report.coverage("runtime"), "full");
}

#[test]
#[ignore = "needs NVIDIA's toolkits"]
fn the_static_runtime_as_nvcc_links_it() {
    let lab = driverless();
    for flags in ["", "-Xlinker -s", "-O3 -Xlinker -s,--gc-sections", "-Xcompiler -no-pie"] {
        assert_failed(&lab.record(&[&nvcc(&lab, "toolkit/properties.cu", "program", flags)]), 500);
    }
}

#[test]
#[ignore = "needs NVIDIA's toolkits"]
fn every_runtime_in_a_program_and_in_a_plugin() {
    let lab = driverless();
    let host = Lab::new();
    let host = host.program("loading/host.c", "");
    let runtimes = [
        (11, "libcudart.so.11.0"),
        (12, "libcudart.so.12"),
        (13, "libcudart.so.13"),
        (12, "libcudart_static.a"),
        (13, "libcudart_static.a"),
    ];
    for (major, runtime) in runtimes.into_iter().filter(|it| is_fetched(it.0)) {
        for strip in ["", "-s"] {
            assert_failed(
                &lab.record(&[&host_compiler(&lab, major, runtime, "program", strip)]),
                500,
            );
            let plugin = host_compiler(
                &lab,
                major,
                runtime,
                "plugin.so",
                &format!("-shared -fPIC -DPLUGIN {strip}"),
            );
            assert_failed(&lab.record(&[&host, &plugin, "2", "30"]), 30 * 500);
        }
    }
}

#[test]
#[ignore = "needs NVIDIA's toolkits"]
fn a_launch_is_seen_and_placed_at_its_line() {
    let lab = driverless();
    let (_, libraries) = folders(13);
    std::os::unix::fs::symlink(format!("{libraries}/libcudart.so.13"), lab.path("libcudart.so"))
        .unwrap();
    let shared = format!("-g -cudart shared -Xlinker -rpath,{libraries}");
    for flags in ["-g", "-g -O3", "", "-g -default-stream per-thread", &shared] {
        let report = lab.record(&[&nvcc(&lab, "toolkit/chevrons.cu", "program", flags)]);
        let call = report.call("cudaLaunchKernel");
        assert_eq!([&call["count"], &call["failed"]], [9, 9], "{flags}");
        assert_eq!(report.problems(), ["failed-call"]);
        let site = &report.finding("failed-call")["site"];
        assert_eq!(site["function"], "draw_frame", "{flags}");
        assert_eq!(site["line"].as_u64(), flags.contains("-g").then_some(5), "{flags}");
    }
}

#[test]
#[ignore = "needs NVIDIA's toolkits"]
fn patching_can_be_turned_off_and_coverage_says_so() {
    let lab = Lab::new();
    let program = nvcc(&lab, "toolkit/properties.cu", "program", "");
    succeed(lab.launched(&program).env("CUWHY_PATCH", "0"));
    let report = lab.report();
    assert!(report.list("calls").iter().all(|call| call["layer"] == "driver"));
    assert_contains!(report.coverage("runtime"), "none: ");
    assert_contains!(report.coverage("runtime"), "CUWHY_PATCH is 0");
}

#[test]
#[ignore = "needs NVIDIA's toolkits"]
fn the_runtime_finder_agrees_with_the_symbols_and_survives_damage() {
    let lab = Lab::new();
    let [whole, stripped] = ["", "-s"].map(|strip| {
        fs::read(host_compiler(&lab, 12, "libcudart_static.a", "program", strip)).unwrap()
    });
    let (by_symbol, by_name) =
        (cuwhy_scan::runtime::entry_points(&whole), cuwhy_scan::runtime::entry_points(&stripped));
    assert!(by_name.len() > 400 && by_name.len() + 1 >= by_symbol.len());
    assert!(by_name.iter().all(|entry| by_symbol.contains(entry)));

    // Most of what can mislead a parser is in the headers at either end.
    let length = stripped.len();
    let place = prop_oneof![0..1024usize, length - 2048..length, 0..length];
    let edits = prop::collection::vec((place, any::<u8>()), 1..64);
    crate::damage::check(edits, |edits| {
        let mut file = stripped.clone();
        edits.into_iter().for_each(|(place, byte)| file[place] = byte);
        assert!(cuwhy_scan::runtime::entry_points(&file).is_sorted());
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs NVIDIA's toolkits"]
fn the_frequent_queries_of_every_shared_runtime_have_a_route() {
    use cuwhy_scan::route::{FUNCTION_BYTES, Route, Step};
    use object::{Object, ObjectSymbol};
    let names =
        ["cudaGetDevice", "cudaPeekAtLastError", "cudaStreamIsCapturing", "cudaGetLastError"];
    let runtimes = [(11, "libcudart.so.11.0"), (12, "libcudart.so.12"), (13, "libcudart.so.13")];
    for (major, runtime) in runtimes.into_iter().filter(|it| is_fetched(it.0)) {
        let (lab, (include, libraries)) = (driverless(), folders(major));
        let flags = format!("{include} {libraries}/{runtime} -Wl,-rpath,{libraries}");
        lab.unchanged(&[&lab.compile("gcc", "toolkit/frequent.c", "program", &flags)]);
        let (report, file) = (lab.report(), fs::read(format!("{libraries}/{runtime}")).unwrap());
        let elf = object::File::parse(&*file).unwrap();
        for name in names {
            let call = report.call(name);
            // Reading the last error is not a failure.
            let failed = if name.ends_with("LastError") { 0 } else { 10_000 };
            assert_eq!([&call["count"], &call["failed"]], [10_000, failed], "{name}");
            let symbol = elf.dynamic_symbols().find(|it| it.name() == Ok(name)).unwrap();
            let code = &file[symbol.address() as usize..][..FUNCTION_BYTES];
            let steps = Route::find(0, code).unwrap().steps;
            assert_eq!(steps.iter().filter(|step| matches!(step, Step::Call { .. })).count(), 3);

            let edits = prop::collection::vec((0..symbol.size() as usize, any::<u8>()), 1..16);
            crate::damage::check(edits, |edits| {
                let mut code = code.to_vec();
                edits.into_iter().for_each(|(place, byte)| code[place] = byte);
                assert!(Route::find(0, &code).is_none_or(|route| route.steps.len() < 200));
            });
        }
    }
}

#[test]
#[ignore = "needs the toolkit"]
fn each_runtimes_version_is_read_without_calling_it() {
    let lab = driverless();
    for (major, runtime, flags, version) in [
        (11, "libcudart.so.11.0", "", "11.8"),
        (12, "libcudart.so.12", "", "12.9"),
        (12, "libcudart_static.a", "-s", "12.9"),
        (13, "libcudart_static.a", "", "13.0"),
    ]
    .into_iter()
    .filter(|it| is_fetched(it.0))
    {
        lab.unchanged(&[&host_compiler(&lab, major, runtime, "program", flags)]);
        assert_eq!(lab.report()["system"]["runtime"], version);
    }
}

#[test]
#[ignore = "needs the toolkit"]
fn images_are_read_as_nvcc_made_them_and_damaged_ones_are_harmless() {
    use cuwhy_scan::image;
    let lab = Lab::new();
    for (flags, is_debug, machine, ptx) in [
        ("-fatbin -arch=sm_90", false, &[90][..], Some(90)),
        ("-fatbin -arch=sm_90 -G", true, &[90], Some(90)),
        ("-fatbin -gencode=arch=compute_80,code=sm_86 -lineinfo", false, &[86], None),
        ("-fatbin -arch=compute_75", false, &[], Some(75)),
        ("-cubin -arch=sm_90 -G", true, &[], None),
        ("-cubin -arch=sm_90 -lineinfo", false, &[], None),
        ("-ptx -arch=sm_80", false, &[], Some(80)),
    ] {
        let original = fs::read(nvcc(&lab, "toolkit/chevrons.cu", "image", flags)).unwrap();
        let length = image::length(&original).unwrap_or(original.len());
        let code = image::read(&original[..length]).unwrap();
        assert_eq!(
            (code.is_debug, &code.machine[..], code.ptx, code.toolkit),
            (is_debug, machine, ptx, Some((13, 0))),
            "{flags}"
        );

        let place = prop_oneof![0..200.min(length), 0..length, length.saturating_sub(1500)..length];
        let edits =
            prop::collection::vec((place, prop_oneof![Just(0), Just(255), any::<u8>()]), 0..12);
        crate::damage::check((edits, prop_oneof![Just(length), 0..length]), |(edits, cut)| {
            let mut bytes = original.clone();
            edits.into_iter().for_each(|(place, byte)| bytes[place] = byte);
            assert!(image::length(&bytes[..cut]).is_none_or(|length| length <= u32::MAX as usize));
            assert!(image::read(&bytes[..cut]).is_none_or(|code| code.machine.len() <= cut / 48));
        });
    }
}

#[test]
#[ignore = "needs the toolkit"]
fn nvtx_ranges_name_phases_and_frames() {
    let lab = Lab::new();
    let headers = format!("-I{}/nvtx/nvidia/cu13/include", std::env::var("TEST_TOOLS").unwrap());
    let program = lab.program("course/ranges.c", &headers);
    succeed(&mut lab.launched(&program));
    assert!(lab.report()["phases"].is_null());
    lab.clear();
    assert_eq!(
        stdout(&succeed(&mut lab.launched_with(&["--nvtx"], &program))),
        stdout(&succeed(&mut lab.bare(&program)))
    );
    let report =
        Report::from(&mut lab.cuwhy(&["report", "trace", "--format=json", "--frame", "step"]));
    let time = |name| number(&report.entry("phases", "name", name)["total_ns"]);
    assert!(time("begun later") > time("ended first"));
    for (name, count) in [("epoch", 1), ("step #", 20), ("conv2d", 60)] {
        let phase = report.entry("phases", "name", name);
        assert!(phase["count"] == count && number(&phase["total_ns"]) >= 30_000_000, "{phase}");
    }
    assert_eq!(report.entry("phases", "name", "step #")["submissions"], 60);
    assert_eq!(report["frames"]["count"], 20);
}
