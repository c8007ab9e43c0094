//! GPU programs with one known fault each. They need a driver, and no toolkit.

mod apps;
mod gpu;
mod large_module;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use cuwhy_test_catalog::APPS;
use std::process::{Command, ExitCode};

#[derive(Parser)]
#[command(about)]
struct Options {
    #[arg(value_parser = PossibleValuesParser::new(APPS.iter().map(|app| app.name)))]
    app: String,
    /// Run the form that does not have the fault.
    #[arg(long)]
    cured: bool,
    /// Be the other process that the app needs.
    #[arg(long)]
    helper: bool,
}

fn helper(app: &str, cured: bool) -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([app, "--helper"]).args(cured.then_some("--cured"));
    Ok(command)
}

fn main() -> ExitCode {
    let Options { app, cured, helper } = Options::parse();
    match if helper { apps::help(&app, cured) } else { apps::run(&app, cured) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{app}: {error}");
            ExitCode::FAILURE
        }
    }
}
