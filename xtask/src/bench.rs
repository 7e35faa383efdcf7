//! `cargo xtask bench`. The benchmarks are in `bench/`.

use anyhow::Result;

use crate::{project, sandbox};

/// Builds for release, and runs the rows that are named, or all.
pub fn run(rows: &[String]) -> Result<()> {
    sandbox::install()?;
    project::run(&mut project::cargo(&["build", "--release", "--workspace"]))?;
    if rows.is_empty() || rows.iter().any(|row| row == "library" || row == "placement") {
        project::run(&mut project::cargo(&[
            "build",
            "--release",
            "--package",
            "eksmith-core",
            "--examples",
        ]))?;
    }
    project::run(sandbox::python("bench").args(rows))
}
