use clap::Args;
use eksmith_deploy::Lease;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::output;
use crate::render::harmless;

/// Free a cluster that a dead run still holds
#[derive(Args)]
#[command(after_help = "\
A dead run's hold also ends by itself within a minute. A run that is still alive stops within 20 seconds of
being unlocked.

Example:
  eksmith unlock")]
pub struct Unlock {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    aws: AwsArgs,
}

impl Unlock {
    pub fn run(self) -> Result<(), Failure> {
        let (cluster, loaded) = self.spec.load()?;
        let name = &cluster.target.name;
        let holder = online::block_on(async {
            Ok(Lease::unlock(&self.aws.connect_for(&cluster, &loaded).await?, &cluster.target).await?)
        })?;
        output::note(match holder {
            Some(holder) => format!("Unlocked {name}, which was held by {}.", harmless(&holder)),
            None => format!("No run holds {name}."),
        });
        Ok(())
    }
}
