//! `cargo xtask test`.

use anyhow::Result;

use crate::{project, sandbox};

/// Runs the Rust tests and then the end-to-end tests, or only pytest if it is given arguments.
pub fn run(arguments: &[String]) -> Result<()> {
    sandbox::install()?;
    project::build()?;
    if arguments.is_empty() {
        project::run(&mut project::cargo(&["test", "--workspace"]))?;
    }
    // The tests of a file share clusters, so a file stays in one process.
    project::run(sandbox::python("pytest").args(["-n", "2", "--dist", "loadfile"]).args(arguments))
}
