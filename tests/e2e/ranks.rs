//! The ranks of a job share a folder and get one report.

use crate::assert_contains;
use crate::lab::*;
use serde_json::json;
use std::process::{Child, Command, Output, Stdio};

/// Starts a rank for each set of variables, and returns what each wrote.
fn job(lab: &Lab, ranks: &[String], words: &[&str]) -> Vec<Output> {
    let start = |variables: &String| {
        let mut command = lab.cuwhy(words);
        command.envs(variables.split(' ').map(|it| it.split_once('=').unwrap()));
        command.stderr(Stdio::piped()).spawn().unwrap()
    };
    let started: Vec<Child> = ranks.iter().map(start).collect();
    started.into_iter().map(|rank| rank.wait_with_output().unwrap()).collect()
}

fn ranks(count: u32, variables: &str) -> Vec<String> {
    (0..count).map(|rank| variables.replace('#', &rank.to_string())).collect()
}

#[track_caller]
fn the_report(outputs: &[Output]) -> String {
    let texts: Vec<_> = outputs.iter().map(stderr).filter(|text| !text.is_empty()).collect();
    assert_eq!(texts.len(), 1, "{texts:#?}");
    texts[0].clone()
}

#[test]
fn each_launchers_ranks_meet_in_a_folder_of_their_own() {
    let lab = Lab::new();
    let program = lab.program("course/scenes.c", "");
    for (variables, folder) in [
        ("RANK=# WORLD_SIZE=3 TORCHELASTIC_RUN_ID=none", "job"),
        ("PMI_RANK=# PMI_SIZE=3", "job-2"),
        ("OMPI_COMM_WORLD_RANK=# OMPI_COMM_WORLD_SIZE=3 PMIX_NAMESPACE=a/b", "job-a_b"),
        ("SLURM_PROCID=# SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=7 SLURM_STEP_ID=0", "job-7.0"),
    ] {
        let text = the_report(&job(&lab, &ranks(3, variables), &["run", &program, "fails", "5"]));
        assert_contains!(text, "exit 0, 3 ranks");
        assert_contains!(text, "in ranks 0-2");
        assert_eq!(text.matches("[failed-call]").count(), 1);
        assert!(text.ends_with(&format!("Trace: cuwhy-scenes-{folder}\n")), "{text}");
    }
}

#[test]
fn a_folder_takes_one_job_and_its_restarts() {
    let lab = Lab::new();
    let words = ["run", "-o", "trace", &lab.program("launches.c", "")];
    let first = "SLURM_PROCID=# SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID=0";
    the_report(&job(&lab, &ranks(2, first), &words));
    for other in
        [first, "SLURM_PROCID=5 SLURM_JOB_ID=8 SLURM_STEP_ID=0 SLURM_RESTART_COUNT=1", "LONE=1"]
    {
        for output in job(&lab, &ranks(2, other), &words) {
            assert_eq!(output.status.code(), Some(125));
            assert_contains!(stderr(&output), "already holds a trace");
        }
    }
    let overwrite = lab.cuwhy(&["report", "trace", "-o", "trace/ranks/rank-0.json"]).output();
    assert_contains!(stderr(&overwrite.unwrap()), "part of a trace");
    assert_eq!(lab.report().launches(), 14);
    the_report(&job(&lab, &ranks(2, &format!("{first} SLURM_RESTART_COUNT=1")), &words));
    assert_eq!(lab.report().launches(), 28);
}

#[test]
fn nested_launchers_and_a_batch_script() {
    let lab = Lab::new();
    let words = ["run", "-o", "trace", &lab.program("launches.c", "")];
    the_report(&job(&lab, &ranks(2, "RANK=0 WORLD_SIZE=2 SLURM_PROCID=#"), &words));
    assert_eq!(lab.report().launches(), 14);
    lab.clear();
    let text =
        the_report(&job(&lab, &ranks(1, "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=3"), &words));
    assert!(
        !text.contains("lacks") && std::fs::exists(lab.path("trace/run.json")).unwrap(),
        "{text}"
    );
}

#[test]
fn ranks_that_are_elsewhere_are_named_and_a_failure_is_the_jobs() {
    let lab = Lab::new();
    let script = format!("{} && exit $RANK", lab.program("launches.c", ""));
    let outputs =
        job(&lab, &ranks(2, "RANK=# WORLD_SIZE=4"), &["run", "-o", "trace", "sh", "-c", &script]);
    assert_eq!(outputs.iter().map(|it| it.status.code().unwrap()).collect::<Vec<_>>(), [0, 1]);
    assert_eq!(
        (&lab.report()["exit"], &lab.report()["failed_rank"]),
        (&json!({"code": 1}), &json!(1))
    );
    assert_eq!(lab.report().coverage("processes"), "partial: of 4 ranks, the folder lacks 2-3");
}

#[test]
fn a_job_that_lost_a_rank_does_not_take_one_from_the_next() {
    let lab = Lab::new();
    let program = lab.program("launches.c", "");
    job(&lab, &ranks(1, "RANK=# WORLD_SIZE=2"), &["run", &program]);
    let text = the_report(&job(&lab, &ranks(2, "RANK=# WORLD_SIZE=2"), &["run", &program]));
    assert!(text.contains("2 ranks") && text.ends_with("job-2\n"), "{text}");
}

#[test]
fn separate_tasks_of_different_lengths_have_no_straggler() {
    let lab = Lab::new();
    let script =
        format!("{} plain $((20 + RANK / 2 * 60)) 10000", lab.program("course/scenes.c", ""));
    job(&lab, &ranks(3, "RANK=# WORLD_SIZE=3"), &["run", "-o", "trace", "sh", "-c", &script]);
    assert_eq!((lab.report().launches(), lab.report().has("straggler")), (120, false));
}

pub fn mpirun(lab: &Lab) -> (Command, String) {
    let flags = format!("-g -O1 -L{} -lcuda", *SIMULATED);
    let program = lab.compile("mpicc", "ranks/steps.c", "steps", &flags);
    let mut command = lab.bare("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "-n", "4"]);
    command.args(["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]);
    (command, program)
}

pub fn mpi_job(lab: &Lab, fault: &str) -> Output {
    lab.clear();
    let (mut command, program) = mpirun(lab);
    command.arg(&*CUWHY).args(["run", "-o", "trace", "--", &program, fault, "2"]).output().unwrap()
}

mod mpi {
    use super::*;

    #[test]
    #[ignore = "needs Open MPI"]
    fn one_report_names_the_slow_rank_and_why() {
        let lab = Lab::new();
        for (fault, why) in [
            ("host", "its own code"),
            ("pause", "its own code"),
            ("kernel", "its kernels and copies"),
        ] {
            let text = stderr(&mpi_job(&lab, fault));
            assert_eq!(text.matches("Trace: ").count(), 1, "{text}");
            assert_contains!(text, "1. Rank 2 on ");
            let report = lab.report();
            assert_eq!(report.finding("straggler")["evidence"]["why"], why);
            assert_eq!(report.call("MPI_Sendrecv")["count"], 4);
        }
        assert_eq!(lab.report().call("MPI_Allreduce")["count"], 160);
        assert!(mpi_job(&lab, "none").status.success());
        // On a crowded machine all of them may wait, but none is named.
        assert!(!stdout(&succeed(&mut lab.cuwhy(&["report", "trace"]))).contains("fell behind"));
    }

    #[test]
    #[ignore = "needs Open MPI"]
    fn several_slow_ranks_one_without_cuda_and_one_that_changes() {
        let lab = Lab::new();
        for (fault, words) in [
            ("node", "Ranks 2-3 on "),
            ("cpu", "Rank 2 never called CUDA"),
            ("rotates", "No rank is slower"),
        ] {
            assert_contains!(stderr(&mpi_job(&lab, fault)), words);
            assert!(lab.report().has("straggler"));
        }
    }

    #[test]
    #[ignore = "needs Open MPI"]
    fn the_launcher_can_be_the_recorded_command() {
        let lab = Lab::new();
        let (command, program) = mpirun(&lab);
        succeed(lab.launched("mpirun").args(command.get_args()).args([&program, "host", "1"]));
        assert_eq!(lab.report().finding("straggler")["ranks"], json!([1]));
    }

    #[test]
    #[ignore = "needs Open MPI"]
    fn a_crash_is_not_blamed_on_the_ranks_that_wait_for_it() {
        let lab = Lab::new();
        assert_contains!(stderr(&mpi_job(&lab, "crash")), "SIGABRT");
        let report = lab.report();
        assert_eq!((&report["failed_rank"], report.has("stuck-call")), (&json!(2), false));
    }

    #[test]
    #[ignore = "needs Open MPI"]
    fn mpi_without_cuda_leaves_no_file() {
        let lab = Lab::new();
        assert!(mpi_job(&lab, "no-cuda").status.success());
        assert!(lab.trace_files().is_empty());
    }
}
