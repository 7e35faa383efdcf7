//! The command line: one file for each command, and all rendering.

mod commands;
mod confirm;
mod failure;
mod input;
mod online;
mod output;
mod render;
mod saved_plan;
mod supervisor;
mod verbose;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::failure::Failure;
use crate::render::{ERROR, harmless};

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
    /// Log every AWS and Kubernetes call to standard error, with its request id and no secret
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
}

fn main() -> ExitCode {
    let Cli { command, verbose } = Cli::parse();
    if verbose {
        verbose::start();
    }
    let Err(failure) = command.run() else { return ExitCode::SUCCESS };
    if let Failure::Run(message) | Failure::Input(message) = &failure {
        let lines: Vec<_> = message.lines().map(harmless).collect();
        output::note(format!("{ERROR}error{ERROR:#}: {}", lines.join("\n")));
    }
    ExitCode::from(failure.status())
}
