use clap::Args;
use eksmith_deploy::{DestroyOptions, destroy};

use crate::confirm::Question;
use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::render::findings;
use crate::supervisor::Terminal;

/// Remove all that the spec owns. Volumes stay
#[derive(Args)]
#[command(after_help = "\
With `attach`, only this file's groups go, and they are drained first.

Examples:
  eksmith destroy
  eksmith destroy -f staging.yaml --yes")]
pub struct Destroy {
    #[command(flatten)]
    spec: SpecArgs,
    /// Do not ask for the cluster's name. Needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
    /// With `attach`: evict pods that have no controller, and delete those that a budget still holds when a
    /// drain's time is up
    #[arg(long)]
    force: bool,
    /// With `attach`: go ahead though running pods would have no place, or would lose what they depend on
    #[arg(long)]
    allow_disruption: bool,
    #[command(flatten)]
    aws: AwsArgs,
}

impl Destroy {
    pub fn run(self) -> Result<(), Failure> {
        // Warnings about a cluster that is about to go help nobody.
        let mut loaded = self.spec.load_quietly()?;
        let Some(cluster) = loaded.cluster.take() else { return findings::show(&loaded, &loaded.findings) };
        let name = &cluster.target.name;
        let question = (!self.yes).then(|| Question {
            text: format!("This cannot be undone. Type the cluster's name, {name}, to go on:"),
            answers: vec![name.clone()],
        });
        online::block_on(async {
            let aws = self.aws.connect(&cluster.target.region).await;
            let mut terminal = Terminal::new(Some(&loaded), question);
            let options = DestroyOptions { allow_disruption: self.allow_disruption, force: self.force };
            let ended = destroy(&aws, &cluster, options, &mut terminal).await;
            terminal.conclude(ended, "Destroyed")
        })
    }
}
