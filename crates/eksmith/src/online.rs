//! What the commands that talk to AWS share: their flags, the runtime, and the lease.

use std::time::Duration;

use clap::Args;
use eksmith_core::model::{Cluster, Region, Target};
use eksmith_core::spec::Loaded;
use eksmith_deploy::{Aws, Error, Holder, Lease, observe};

use crate::failure::Failure;
use crate::render::findings;

/// How long an interrupted run may take to put things back.
const WIND_UP: Duration = Duration::from_secs(15);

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
        match observe::refuse_account(&aws, cluster).await? {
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

/// Runs `work` under the cluster's lease, which is released however it ends, Ctrl-C included.
///
/// The lease is renewed on this thread, so `work` must read standard input through `spawn_blocking`.
pub async fn holding<T>(
    aws: &Aws,
    target: &Target,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let holder = Holder {
        who: whoami::username().unwrap_or_else(|_| "someone".into()),
        host: whoami::hostname().unwrap_or_else(|_| "an unknown host".into()),
        pid: std::process::id(),
        since: jiff::Timestamp::now(),
    };
    let mut stop = Box::pin(stop_signal());
    let lease = tokio::select! {
        biased;
        () = &mut stop => return Err(Error::Interrupted.into()),
        lease = Lease::acquire(aws, target, holder) => lease?,
    };
    let interrupted = async {
        stop.await;
        tokio::select! {
            _ = tokio::time::timeout(WIND_UP, aws.interrupt()) => {}
            () = stop_signal() => {}
        }
    };
    let work = async {
        tokio::select! {
            outcome = work => outcome,
            () = interrupted => Err(Error::Interrupted.into()),
        }
    };
    lease.hold(work).await?
}

/// Ctrl-C, or the signal with which a CI system cancels a job.
async fn stop_signal() {
    #[cfg(unix)]
    let cancelled = async {
        use tokio::signal::unix::{SignalKind, signal};
        signal(SignalKind::terminate()).ok()?.recv().await
    };
    #[cfg(not(unix))]
    let cancelled = std::future::pending::<Option<()>>();
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => {}
        Some(()) = cancelled => {}
        else => std::future::pending().await,
    }
}
