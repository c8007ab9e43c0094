mod cli;
mod commands;

use clap::Parser;
use clap::error::ErrorKind;
use cli::{Cli, Verb};
use commands::{RUN_FAILED, complain};
use cuwhy::launch::NotStarted;
use std::io;
use std::process::ExitCode;

/// A mistyped command, or a check that could not be judged.
const UNJUDGED: u8 = 2;

fn main() -> ExitCode {
    let verb = std::env::args_os().nth(1).unwrap_or_default();
    let (mistyped, failed) = match verb.to_str() {
        Some("run") => (RUN_FAILED, RUN_FAILED),
        Some("check") => (UNJUDGED, UNJUDGED),
        _ => (UNJUDGED, 1),
    };
    let verb = match Cli::try_parse() {
        Ok(cli) => cli.verb,
        Err(error)
            if !error.use_stderr()
                || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            error.exit()
        }
        Err(error) => return complain(&cli::one_line(&error), mistyped),
    };
    let done = |()| ExitCode::SUCCESS;
    // These give their verdict in their status, which a closed pipe must not turn into a pass.
    let is_judge = matches!(verb, Verb::Smoke { .. } | Verb::Prove { .. });
    let result = match verb {
        Verb::Run { output, recording, command } => commands::run(output, &recording, &command),
        Verb::Report { trace, reading, output } => {
            commands::report(&trace, &reading, &output).map(done)
        }
        Verb::Compare { before, after, reading, output } => {
            commands::compare([&before, &after], &reading, &output).map(done)
        }
        Verb::Prove { options, output, command } => {
            commands::prove(&command, &options, &output).map(done)
        }
        Verb::Check(gate) => commands::check(&gate),
        Verb::Top(options) => commands::top(&options).map(done),
        Verb::Export { trace, format, output, reading } => {
            commands::export(&trace, &reading, format, &output).map(done)
        }
        Verb::Lib { output, simulated_driver } => commands::lib(output, simulated_driver).map(done),
        Verb::Demo { list: true, .. } => commands::list_apps().map(done),
        Verb::Demo { app, cured, format, output, .. } => {
            commands::demo(&app, cured, format, output).map(done)
        }
        Verb::Smoke { require_gpu, junit } => commands::smoke(require_gpu, junit),
        Verb::Explain { id } => commands::explain(id.as_deref()).map(done),
        Verb::Completions { shell } => commands::completions(shell).map(done),
        Verb::Manual { output } => commands::manual(output.as_deref()).map(done),
    };
    result.unwrap_or_else(|error| {
        match (error.downcast_ref::<NotStarted>(), error.downcast_ref::<io::Error>()) {
            (Some(not_started), _) => complain(&not_started.to_string(), not_started.exit_code()),
            (_, Some(error)) if error.kind() == io::ErrorKind::BrokenPipe && !is_judge => {
                ExitCode::SUCCESS
            }
            _ => complain(&format!("{error:#}"), failed),
        }
    })
}
