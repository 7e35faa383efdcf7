//! `cargo xtask lint`.

use anyhow::Result;

use crate::{project, sandbox};

/// Runs the quick checks first.
pub fn run(_: &[String]) -> Result<()> {
    sandbox::install()?;
    project::run(&mut project::cargo(&["fmt", "--all", "--check"]))?;
    project::run(sandbox::python("ruff").arg("check"))?;
    project::run(sandbox::python("ruff").args(["format", "--check"]))?;
    project::run(&mut sandbox::python("mypy"))?;
    project::run(&mut project::cargo(&["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    // With the examples, the dependencies have the same features as for clippy, and are not checked again.
    let doc = ["doc", "--workspace", "--no-deps", "--lib", "--bins", "--examples"];
    project::run(project::cargo(&doc).env("RUSTDOCFLAGS", "-D warnings"))
}
