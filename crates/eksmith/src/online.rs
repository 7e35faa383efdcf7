//! What the commands that talk to AWS share: their flags and the runtime.

use clap::Args;
use eksmith_core::model::{Cluster, Region};
use eksmith_core::spec::Loaded;
use eksmith_deploy::{Aws, observe};

use crate::failure::Failure;
use crate::render::findings;

/// Which AWS identity to act as.
#[derive(Args, Debug)]
pub struct AwsArgs {
    /// The AWS profile. Without it, credentials come from where the AWS CLI finds them
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
}

impl AwsArgs {
    pub async fn connect(&self, region: &Region) -> Aws {
        Aws::connect(region, self.profile.as_deref()).await
    }

    /// The same for a command that writes without making a plan, which would have checked the spec's `account`.
    pub async fn connect_for(&self, cluster: &Cluster, loaded: &Loaded) -> Result<Aws, Failure> {
        let aws = self.connect(&cluster.target.region).await;
        match observe::check_account(&aws, cluster).await? {
            Some(refusal) => Err(findings::refuse(loaded, refusal)),
            None => Ok(aws),
        }
    }
}

/// Runs a command's work on this thread: it mostly waits, and more threads would only slow its start.
pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::Run(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(Box::pin(work));
    // A question that was never answered must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
