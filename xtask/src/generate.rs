//! `cargo xtask generate`.

use anyhow::Result;

use crate::{project, sandbox};

/// Rewrites the catalog's tables and the IAM policies from the sandbox's pinned packages. `--check` only compares.
pub fn run(arguments: &[String]) -> Result<()> {
    sandbox::install()?;
    // The policies follow from the templates that the program writes.
    project::build()?;
    project::run(sandbox::python("generate").env("PYTHONPATH", "xtask").args(arguments))
}
