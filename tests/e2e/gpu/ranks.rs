//! Several processes on one real GPU.

use super::GPU;
use crate::assert_contains;
use crate::lab::*;
use serde_json::json;

#[test]
#[ignore = "needs a GPU"]
fn mpirun_gives_one_report_that_names_the_slow_rank() {
    let (lab, _alone) = (Lab::real(), GPU.write());
    let text = stderr(&crate::ranks::mpi_job(&lab, "host"));
    println!("{text}");
    assert_eq!(text.matches("Trace: ").count(), 1);
    let report = lab.report();
    assert_eq!((report.problems()[0], report.launches()), ("straggler", 160));
    assert_eq!(report.finding("straggler")["ranks"], json!([2]));
    assert!(!report.has("gpu-contention") && report["simulated"] == false);
}

#[test]
#[ignore = "needs a GPU"]
fn torchruns_ranks_share_a_folder_and_memory_with_their_children() {
    let (lab, _shared) = (Lab::real(), GPU.read());
    let mut command = lab.bare("python3");
    command.args("-m torch.distributed.run --nproc-per-node 2 --no-python".split(' '));
    command.arg(&*CUWHY).args(["run", "-o", "trace", "--", "python3"]);
    let output = succeed(command.arg(source("gpu/torch_share.py")));
    assert_eq!(stdout(&output).matches("999000").count(), 2, "{output:?}");
    assert_eq!(stderr(&output).matches("Trace: ").count(), 1);
    assert_contains!(stderr(&output), "2 ranks");
    assert_eq!(lab.report().call("cudaIpcOpenMemHandle")["count"], 2);
}
