//! Sites in stripped programs.

use crate::assert_contains;
use crate::lab::*;

#[test]
fn a_stripped_program_gets_its_lines_from_a_folder_of_symbols() {
    let lab = Lab::new();
    let program = lab.program("work/failures.c", "-Wl,--build-id");
    std::fs::create_dir(lab.path("symbols")).unwrap();
    succeed(lab.bare("objcopy").args(["--only-keep-debug", &program, "symbols/any-name.debug"]));
    succeed(lab.bare("strip").arg(&program));
    succeed(lab.launched(&program).arg("no-retry"));
    let stripped = lab.report();
    let site = &stripped.finding("failed-call")["site"];
    assert!(site["line"].is_null() && site["module"] == program && number(&site["offset"]) > 0);
    assert_contains!(stripped.coverage("sites"), "--symbols");

    let named =
        Report::from(&mut lab.cuwhy(&["report", "trace", "--format=json", "--symbols", "symbols"]));
    assert_eq!(named.finding("failed-call")["site"]["function"], "main");
    assert_eq!(named.coverage("sites"), "full");
}

#[test]
fn a_library_between_another_modules_segments_is_its_own_site() {
    let lab = Lab::new();
    let host =
        lab.program("loading/host.c", "-no-pie -Wl,-z,separate-code,-z,max-page-size=0x200000");
    let library = lab.library("work/failures.c", "plugin.so", "-Wl,-Ttext-segment=0x500000");
    let report = lab.record(&[&host, &library, "2", "1"]);
    assert_eq!(report.finding("failed-call")["site"]["module"], library);
}
