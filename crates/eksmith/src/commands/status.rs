use clap::Args;
use eksmith_deploy::observe;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::output::{self, Format};
use crate::render::{findings, status};

/// Show the health, versions and sizes of the cluster, its node groups and add-ons
#[derive(Args)]
#[command(after_help = "\
Examples:
  eksmith status
  eksmith status --format json | jq -e .healthy    Fails unless all is well")]
pub struct Status {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    aws: AwsArgs,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Status {
    pub fn run(self) -> Result<(), Failure> {
        let (cluster, loaded) = self.spec.load()?;
        let report = online::block_on(async {
            Ok(observe::status(&self.aws.connect(&cluster.target.region).await, &cluster).await?)
        })?;
        let report = report.map_err(|refusal| findings::refuse(&loaded, refusal))?;
        match self.format {
            Format::Json => output::json(&report),
            Format::Text => output::report(status::text(&report)),
        }
    }
}
