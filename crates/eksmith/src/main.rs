//! The command line: one file for each command, and all rendering.

mod commands;
mod confirm;
mod failure;
mod input;
mod online;
mod output;
mod render;
mod run_plan;
mod saved_plan;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

const EXAMPLES: &str = "\
Examples:
  eksmith init --name shop --region eu-west-1    Write eksmith.yaml
  eksmith validate                               Check it, with no AWS account
  eksmith plan                                   See what apply would do
  eksmith apply -f eksmith.yaml -f prod.yaml     Create or change the cluster

Exit status: 0 done; 1 the run failed; 2 bad input, nothing changed; 3 `plan --check` found changes.";

#[derive(Parser)]
#[command(name = "eksmith", version, about, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}
