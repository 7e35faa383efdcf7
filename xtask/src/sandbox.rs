//! `cargo xtask sandbox`, and the Python environment that the other tasks share with it.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::project;

/// Installs whatever is missing under `target/sandbox`.
pub fn install() -> Result<()> {
    project::run(project::command("python3").arg("sandbox/install.py"))
}

/// Runs a module of the installed Python environment.
pub fn python(module: &str) -> Command {
    let root = project::root();
    let mut command = project::command(root.join("target/sandbox/venv/bin/python"));
    command.env("PYTHONPATH", root.join("sandbox")).args(["-m", module]);
    command
}

/// Becomes the sandbox's runner, so that signals and the exit status are the command's own.
pub fn run(arguments: &[String]) -> Result<()> {
    install()?;
    let error = python("eksmith_sandbox").current_dir(std::env::current_dir()?).args(arguments).exec();
    Err(error).context("cannot start the sandbox")
}
