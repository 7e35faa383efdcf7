//! `cargo xtask demo`.

use anyhow::Result;

use crate::{project, sandbox};

const SCRIPT: &str = r#"
set -e
PATH="$PWD/target/debug:$PATH"
show() { printf '\n$ %s\n' "$*" >&2; "$@"; }
show eksmith apply -f examples/basic.yaml --yes
show eksmith kubeconfig -f examples/basic.yaml
show kubectl get nodes
show eksmith outputs -f examples/basic.yaml
show eksmith destroy -f examples/basic.yaml --yes
"#;

/// Takes the basic example through its whole life in the sandbox.
pub fn run(_: &[String]) -> Result<()> {
    project::build()?;
    std::env::set_current_dir(project::root())?;
    sandbox::run(&["--", "sh", "-c", SCRIPT].map(String::from))
}
