//! Exact totals, flat memory and a capped file, however large the run.

use crate::assert_contains;
use crate::lab::*;

const MIB: u64 = 1 << 20;

/// `scripts/test --long` runs the sizes that take minutes.
pub fn is_long() -> bool {
    std::env::var_os("TEST_LONG").is_some()
}

/// The report, and the memory that the shim had added after a tenth of the work and at its end.
fn run(scenario: &str, count: u64, cap_mib: u64) -> (Report, [u64; 2]) {
    let lab = Lab::new();
    let program = lab.program("faults/scale.c", "");
    let [bare, traced] = [lab.bare(&program), lab.preloaded(&program)].map(|mut command| {
        command.args([scenario, &count.to_string()]).env("CUWHY_MAX_SIZE", format!("{cap_mib}M"));
        stdout(&succeed(&mut command))
            .lines()
            .map(|line| line.parse().unwrap())
            .collect::<Vec<u64>>()
    });
    let added = [0, 1].map(|index| traced[index].saturating_sub(bare[index]));
    let size = lab.trace_files()[0].metadata().unwrap().len();
    println!("{scenario} {count}: added {added:?} bytes of memory, and a file of {size}");
    assert!(size <= cap_mib * MIB, "{size}");
    let report = lab.report();
    assert_eq!(report.coverage("totals"), "full");
    (report, added)
}

#[test]
fn a_thousand_threads_at_once() {
    let (report, [_, added]) = run("live", 1000, 128);
    assert_eq!(
        [report.launches(), number(&report.call("cuCtxGetDevice")["count"])],
        [10_000, 10_000]
    );
    assert!(added < 16 * MIB + 1000 * MIB / 4);
}

#[test]
fn a_hundred_thousand_short_threads() {
    let (report, [early, late]) = run("short", 100_000, 2);
    assert_eq!(
        [report.launches(), number(&report.call("cuCtxGetDevice")["count"])],
        [1_000_000, 1_000_000]
    );
    assert!(late < early + MIB);
}

#[test]
fn a_hundred_thousand_kernels() {
    let (report, [_, added]) = run("kernels", 100_000, 8);
    assert_eq!(report.launches(), 100_000);
    assert_eq!(report.kernel("kernel_9999")["launches"], 1);
    assert!(number(&report.kernel("(other)")["launches"]) > 0);
    assert!(added < 16 * MIB);
}

#[test]
fn a_kernel_keeps_its_name_through_any_number_of_shapes() {
    let (report, [_, added]) = run("grids", 200_000, 8);
    assert_eq!(report.kernel("nothing")["launches"], 200_000);
    assert!(added < 16 * MIB);
}

#[test]
fn very_many_calls() {
    let count = if is_long() { 1_000_000_000 } else { 50_000_000 };
    let (report, [early, late]) = run("calls", count, 4);
    assert_eq!(
        [report.launches(), number(&report.call("cuCtxGetDevice")["count"])],
        [count / 10, count / 10 * 9]
    );
    assert!(late < early + MIB);

    // The timeline keeps both ends, and the periods cover what it dropped.
    let process = &report["processes"][0];
    let (timeline, periods) = (&process["timeline"], process["periods"].as_array().unwrap());
    assert_contains!(report.coverage("timeline"), "--max-size");
    assert!(number(&timeline["events"]) + number(&timeline["dropped"]) >= count / 10);
    assert_eq!(timeline["start_ns"], periods[0]["start_ns"]);
    assert!(number(&timeline["end_ns"]) > number(&periods.last().unwrap()["start_ns"]));
    assert!(periods.len() > 4);
    assert_eq!(
        periods.iter().map(|period| number(&period["submissions"])).sum::<u64>(),
        count / 10
    );
}

#[test]
fn processes_that_share_a_folder_get_less_each() {
    let lab = Lab::new();
    std::fs::create_dir(lab.trace()).unwrap();
    (0..600).for_each(|index| std::fs::write(lab.path(&format!("trace/{index}")), "").unwrap());
    succeed(lab.preloaded(lab.program("launches.c", "")).arg("500000"));
    assert!(lab.trace_files()[0].metadata().unwrap().len() <= 4 * MIB);
    assert_eq!(lab.report().launches(), 500_000);
}
