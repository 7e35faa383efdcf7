//! `cargo xtask dist`. The work is in a script, which also runs where this crate does not: on Windows.

use std::process::Command;

use anyhow::Result;

use crate::project;

/// Builds and packs a release. Paths among the arguments are relative to where the task was started.
pub fn run(arguments: &[String]) -> Result<()> {
    let mut script = Command::new("python3");
    project::run(project::without_package_variables(
        script.arg(project::root().join("xtask/dist.py")).args(arguments),
    ))
}
