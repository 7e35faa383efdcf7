//! One file for each command. Those that need no AWS start no async runtime.

mod apply;
mod completions;
mod destroy;
mod drain;
mod import;
mod init;
mod kubeconfig;
mod outputs;
mod plan;
mod schema;
mod status;
mod synth;
mod token;
mod unlock;
mod userdata;
mod validate;

use clap::Subcommand;

use crate::failure::Failure;

#[derive(Subcommand)]
pub enum Command {
    Init(init::Init),
    Validate(validate::Validate),
    Plan(plan::Plan),
    Apply(apply::Apply),
    Destroy(destroy::Destroy),
    Synth(synth::Synth),
    Userdata(userdata::Userdata),
    Import(import::Import),
    Outputs(outputs::Outputs),
    Status(status::Status),
    Kubeconfig(kubeconfig::Kubeconfig),
    Token(token::Token),
    Drain(drain::Drain),
    Unlock(unlock::Unlock),
    Schema(schema::Schema),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Init(command) => command.run(),
            Self::Validate(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Apply(command) => command.run(),
            Self::Destroy(command) => command.run(),
            Self::Synth(command) => command.run(),
            Self::Userdata(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Outputs(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Kubeconfig(command) => command.run(),
            Self::Token(command) => command.run(),
            Self::Drain(command) => command.run(),
            Self::Unlock(command) => command.run(),
            Self::Schema(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
