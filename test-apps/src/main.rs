//! GPU programs with one known fault each. They need a driver, and no toolkit.

mod apps;
mod gpu;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use cuwhy_test_catalog::APPS;
use std::process::ExitCode;

#[derive(Parser)]
#[command(about)]
struct Options {
    #[arg(value_parser = PossibleValuesParser::new(APPS.iter().map(|app| app.name)))]
    app: String,
    /// Run the form that does not have the fault.
    #[arg(long)]
    cured: bool,
}

fn main() -> ExitCode {
    let Options { app, cured } = Options::parse();
    match apps::run(&app, cured) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{app}: {error}");
            ExitCode::FAILURE
        }
    }
}
