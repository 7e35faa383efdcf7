//! Waiting for a group's instances to become Ready nodes.

use std::time::Duration;

use eksmith_core::model::Update;
use eksmith_core::plan::GroupRef;
use eksmith_kube::Kube;
use tokio::time::Instant;

use super::Task;
use crate::aws::ScalingGroup;
use crate::{Error, Result};

/// How long nodes are watched before the group is read again, since it may have replaced an instance.
const WATCH: Duration = Duration::from_secs(10);

/// What to wait for.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// The desired size, though no more than it was at the start: an autoscaler may go on raising it.
    All,
    /// This many that are not outdated.
    UpToDate(usize),
    /// This many.
    Any(usize),
}

impl Task<'_> {
    pub(super) async fn await_ready(self, group: &GroupRef, update: &Update, required: bool) -> Result<()> {
        let live = self.existing(group).await?;
        if live.desired == 0 {
            return Ok(());
        }
        let kube = if required { Ok(self.run.kube().await?) } else { self.run.kube_if_open().await? };
        let kube =
            kube.map_err(|why| self.warn(format!("cannot check that its nodes are Ready: {why}"))).ok();
        self.await_nodes(group, live, kube.as_ref(), Wanted::All, update.ready_timeout).await
    }

    /// Without `kube`, an instance counts once it is launched, or for [`Wanted::All`] in service.
    pub(super) async fn await_nodes(
        self,
        group: &GroupRef,
        mut live: ScalingGroup,
        kube: Option<&Kube>,
        wanted: Wanted,
        timeout: Duration,
    ) -> Result<()> {
        let (began, at_first) = (Instant::now(), live.desired);
        let work = async {
            loop {
                let count = match wanted {
                    Wanted::All => at_first.min(live.desired) as usize,
                    Wanted::UpToDate(count) | Wanted::Any(count) => count,
                };
                live.instances
                    .retain(|instance| !(matches!(wanted, Wanted::UpToDate(_)) && instance.outdated));
                let mut waiting = live.instance_ids();
                let (launched, left) = (waiting.len(), timeout.saturating_sub(began.elapsed()));
                let Some(kube) = kube.filter(|_| launched >= count) else {
                    let up = if kube.is_none() && matches!(wanted, Wanted::All) {
                        live.in_service
                    } else {
                        launched
                    };
                    if up >= count {
                        return Ok(());
                    } else if left.is_zero() {
                        return Err(Error::InstancesNotStarted {
                            started: up,
                            wanted: count,
                            waited: timeout,
                            diagnosis: None,
                        });
                    }
                    self.progress(format!("{up} of {count} instances started"));
                    self.run.pace.pause(began).await;
                    live = self.reread(&live).await?;
                    continue;
                };

                let nodes = kube.nodes().await?;
                waiting.retain(|id| {
                    !nodes.iter().any(|node| node.ready && node.instance_id.as_ref() == Some(id))
                });
                let ready = launched - waiting.len();
                self.progress(format!("{} of {count} nodes Ready", ready.min(count)));
                if ready >= count {
                    return Ok(());
                } else if left.is_zero() {
                    return Err(Error::NodesNotReady {
                        ready,
                        wanted: count,
                        waited: timeout,
                        missing: waiting,
                        diagnosis: None,
                    });
                }
                match kube.await_ready(&waiting, (count - ready).div_ceil(4), left.min(WATCH)).await {
                    Err(eksmith_kube::Error::NotReady { .. }) => live = self.reread(&live).await?,
                    other => other?,
                }
            }
        };
        self.run.unless_interrupted(self.watching_launches(group, work)).await
    }
}
