use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::failure::Failure;
use crate::{Cli, output};

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "\
Examples:
  eksmith completions bash > ~/.local/share/bash-completion/completions/eksmith
  eksmith completions fish > ~/.config/fish/completions/eksmith.fish")]
pub struct Completions {
    /// The shell to complete in
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<(), Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "eksmith", &mut script);
        output::data(script)
    }
}
