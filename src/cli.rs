//! The command line.

use clap::builder::PossibleValuesParser;
use clap::error::ContextKind;
use clap::{Args, Parser, Subcommand};
use cuwhy::launch::Recording;
use cuwhy::report::Reading;
use cuwhy::rules::manual;
use cuwhy::units::{Nanos, parse_share};
use cuwhy::view::Format;
use cuwhy::{export, prove};
use cuwhy_format::settings;
use cuwhy_test_catalog::APPS;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const RUNNING: &str =
    "All that follows CMD goes to it. While it runs, cuwhy top DIR and cuwhy report DIR work too.";
const BUDGET: &str = r#"A budget, in which every key is optional:

  allow = ["hot-query"]
  fail_on = "warning"
  tolerance = "5%"
  max_failures = 0
  max_console_share = "2%"
  calls = { cudaDeviceReset = 0 }
  calls_per_frame = { cudaMalloc = 0 }
  frames = { p50 = "16ms", p99 = "30ms", worst = "100ms" }"#;

#[derive(Parser)]
#[command(version, about, after_help = "Start with:  cuwhy run -- ./your-program")]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Record a program and its children, and print the report on stderr
    #[command(after_help = RUNNING)]
    Run {
        /// The folder for the trace [default: cuwhy-PROGRAM-DATE-TIME]
        #[arg(short, long, value_name = "DIR", env = settings::DIR)]
        output: Option<PathBuf>,
        #[command(flatten)]
        recording: Recording,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Report on a trace, even of a program that is running or was killed
    Report {
        /// The trace's folder
        #[arg(value_name = "DIR")]
        trace: PathBuf,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        output: Output,
    },
    /// Say what differs between two traces, and which difference explains the time
    Compare {
        before: PathBuf,
        after: PathBuf,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        output: Output,
    },
    /// Rerun a program with each curable finding cured from outside, and measure the gain
    Prove {
        #[command(flatten)]
        options: prove::Options,
        #[command(flatten)]
        output: Output,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Gate CI on a trace: exit 0 if it passed, 1 if it failed, and 2 if it could not be judged
    #[command(after_help = BUDGET)]
    Check(Gate),
    /// Show the last few seconds of a program that is running or hung, live
    Top(Top),
    /// Write a trace for other tools: Perfetto's viewer, DuckDB or Spark
    Export {
        /// The trace's folder
        #[arg(value_name = "DIR")]
        trace: PathBuf,
        #[arg(long, value_enum)]
        format: export::Format,
        /// The file for Perfetto, or a new folder for Parquet
        #[arg(short, long, value_name = "PATH")]
        output: PathBuf,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print the library's path, for: LD_PRELOAD=$(cuwhy lib) CUWHY_DIR=DIR CMD
    Lib {
        /// Write the library to this file, or into this folder. On Windows that is the proxy, nvcuda.dll
        #[arg(short, long, value_name = "PATH")]
        output: Option<PathBuf>,
        /// Print the folder of the simulated driver instead, for LD_LIBRARY_PATH
        #[arg(long, conflicts_with = "output")]
        simulated_driver: bool,
    },
    /// Run a bundled faulty program and show its report; needs no GPU
    Demo {
        #[arg(default_value = APPS[0].name, hide_possible_values = true, value_parser = PossibleValuesParser::new(APPS.iter().map(|app| app.name)))]
        app: String,
        /// List the programs
        #[arg(long)]
        list: bool,
        /// Run the form that does not have the fault
        #[arg(long)]
        cured: bool,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// Keep the trace in this folder
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
    /// Run every bundled program, and check each against its known answers
    Smoke {
        /// Fail if there is no GPU, and do not use the simulated driver in its place
        #[arg(long)]
        require_gpu: bool,
        /// Write the results to this file too, as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
    },
    /// Say what a finding means, when it is raised and how to cure it
    Explain {
        /// Without one, they are listed
        #[arg(value_name = "ID", hide_possible_values = true, ignore_case = true, value_parser = PossibleValuesParser::new(manual::ids()))]
        id: Option<String>,
    },
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Manual {
        /// Write it into this folder, with a page for each command
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Output {
    /// [default: as the file's name ends, or text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, not to stdout
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub file: Option<PathBuf>,
}

impl Output {
    pub fn format(&self) -> Format {
        let ending = self.file.as_deref().and_then(Path::extension).map(OsStr::to_ascii_lowercase);
        self.format.unwrap_or(match ending.as_deref().and_then(OsStr::to_str) {
            Some("json") => Format::Json,
            Some("md") => Format::Markdown,
            Some("html" | "htm") => Format::Html,
            _ => Format::Text,
        })
    }
}

#[derive(Args)]
pub struct Top {
    /// The trace's folder
    #[arg(value_name = "DIR")]
    pub trace: PathBuf,
    /// How far to look back
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = Nanos::parse)]
    pub last: Nanos,
    /// Print one look and end, as it does when stdout is not a terminal
    #[arg(long)]
    pub once: bool,
    /// JSON gives one look
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    pub format: String,
    /// A folder of unstripped or debug files, for sites in stripped programs
    #[arg(long, value_name = "DIR", value_parser = cuwhy::files::readable_folder)]
    pub symbols: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Gate {
    /// The trace's folder
    #[arg(value_name = "DIR")]
    pub trace: PathBuf,
    /// A TOML file of limits
    #[arg(long, value_name = "FILE")]
    pub budget: Option<PathBuf>,
    /// Fail too if the run is slower than this one
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
    /// How much slower it may be [default: 10%]
    #[arg(long, value_name = "SHARE", requires = "baseline", value_parser = parse_share)]
    pub tolerance: Option<f64>,
    /// Write the results to this file too, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

/// A mistake on the command line, in one line, with clap's suggestion if it has one.
pub fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let line = words.join(" ").replace(" tip:", ";");
    let line = line.trim_start_matches("error: ");
    let given = |kind| error.get(kind).map(ToString::to_string);
    if let Some(program) =
        given(ContextKind::InvalidSubcommand).filter(|it| Path::new(it).is_file())
    {
        return format!("to record a program, write: cuwhy run -- {program}");
    }
    // Its advice to put the option after -- would run the option as the program.
    let line = line.split_once("; to pass '").map_or(line, |(mistake, _)| mistake);
    let is_format = given(ContextKind::InvalidArg).is_some_and(|it| it == "--format");
    format!("{line}{} (see --help)", if is_format { "; cuwhy report takes it" } else { "" })
}
