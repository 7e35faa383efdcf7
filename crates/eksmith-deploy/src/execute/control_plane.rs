//! Mending a control plane through EKS's own calls, and waiting for EKS's updates.

use std::collections::BTreeSet;

use eksmith_core::cfn::names;
use eksmith_core::facts::{EndpointAccess, LiveCluster};
use futures::future::try_join_all;

use super::Task;
use crate::aws::write::UpdateState;
use crate::error::OrAbsent;
use crate::{Error, Result};

impl Task<'_> {
    pub(super) async fn mend_logging(self, logs: &BTreeSet<String>) -> Result<()> {
        if self.idle_cluster().await?.logs == *logs {
            return Ok(());
        }
        self.await_update(None, &self.aws.set_cluster_logs(&self.target.name, logs).await?).await
    }

    pub(super) async fn mend_endpoint(self, access: &EndpointAccess) -> Result<()> {
        let live = self.idle_cluster().await?.endpoint_access;
        let same_ranges = !access.public || live.public_cidrs == access.public_cidrs;
        if (live.public, live.private) == (access.public, access.private) && same_ranges {
            return Ok(());
        }
        self.await_update(None, &self.aws.set_endpoint_access(&self.target.name, access).await?).await
    }

    pub(super) async fn set_log_retention(self, days: u32) -> Result<()> {
        let name = names::log_group(self.target);
        if self.aws.set_log_retention(&name, days).await.or_absent()?.is_none() {
            self.warn(format!("log group {name} does not exist yet; apply again once EKS has made it"));
        }
        Ok(())
    }

    /// Waits out the control plane's running updates, of which its status does not always tell.
    /// Reported in aws/aws-cdk#33452.
    pub(super) async fn await_cluster_updates(self) -> Result<()> {
        let cluster = &self.target.name;
        let mut past = self.run.finished_updates.lock().await;
        let mut ids = self.aws.cluster_updates(cluster).await?;
        ids.retain(|id| !past.contains(id));
        try_join_all(ids.iter().map(|id| {
            self.run.pace.until(move || async move {
                let running =
                    self.aws.update_state(cluster, None, id).await.or_absent()? == Some(UpdateState::Running);
                if running {
                    self.progress("waiting for an update that EKS is already making");
                }
                Ok((!running).then_some(()))
            })
        }))
        .await?;
        past.extend(ids);
        Ok(())
    }

    /// Waits for an update of the control plane, or of the managed group of this name.
    pub(super) async fn await_update(self, group: Option<&str>, id: &str) -> Result<()> {
        let look = || async {
            match self.aws.update_state(&self.target.name, group, id).await? {
                UpdateState::Running => Ok(None),
                UpdateState::Done => Ok(Some(())),
                UpdateState::Failed(cause) => Err(Error::UpdateFailed { id: id.to_owned(), cause }),
            }
        };
        self.run.pace.until(look).await
    }

    /// Described afresh, since EKS refuses an update that changes nothing. Reported in aws/aws-cdk#21439.
    async fn idle_cluster(self) -> Result<LiveCluster> {
        let name = &self.target.name;
        self.await_cluster_updates().await?;
        let cluster = self.aws.describe_cluster(name).await?;
        cluster.ok_or_else(|| Error::Failed(format!("cluster {name} does not exist")))
    }
}
