//! Steps that change a group's settings, and the pausing that keeps it from growing.

use std::collections::BTreeSet;

use eksmith_core::cfn::names::{self, PAUSED_TAG};
use eksmith_core::facts::LiveGroup;
use eksmith_core::model::{GroupKind, Pairs, Taint};
use eksmith_core::plan::GroupRef;

use super::Task;
use super::pace::through_outages;
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;
use crate::{Error, Result};

impl Task<'_> {
    /// The Auto Scaling group that a group is, or that EKS keeps behind it.
    pub(super) async fn find(self, group: &GroupRef) -> Result<Option<ScalingGroup>> {
        let name = match group.kind {
            GroupKind::SelfManaged => Some(group.name.clone()),
            GroupKind::Managed => {
                self.aws.managed_group(self.target, &group.name).await?.and_then(|it| it.asg_name)
            }
        };
        let Some(name) = name else { return Ok(None) };
        Ok(self.aws.scaling_group(&name).await?.filter(|found| !found.deleting))
    }

    /// The same for a step that makes no sense without it.
    pub(super) async fn existing(self, group: &GroupRef) -> Result<ScalingGroup> {
        self.find(group).await?.ok_or_else(|| gone(&group.name))
    }

    pub(super) async fn reread(self, live: &ScalingGroup) -> Result<ScalingGroup> {
        through_outages(|| self.aws.scaling_group(&live.name)).await?.ok_or_else(|| gone(&live.name))
    }

    /// Gives the group the bounds that `choose` makes of its state, which is read just before the write.
    pub(super) async fn set_bounds(
        self,
        group: &GroupRef,
        live: &ScalingGroup,
        choose: impl Fn(&ScalingGroup) -> Bounds,
    ) -> Result<()> {
        if group.kind == GroupKind::SelfManaged {
            let live = self.reread(live).await?;
            return self.aws.set_scaling_bounds(&live, choose(&live)).await;
        }
        let known_to_eks = self.idle_managed_group(group).await?;
        let live = self.reread(live).await?;
        let mut bounds = choose(&live);
        // A managed group's maximum is at least 1. EKS API Reference, "NodegroupScalingConfig".
        bounds.max = bounds.max.max(1);
        if bounds == (Bounds { min: known_to_eks.min, desired: known_to_eks.desired, max: known_to_eks.max })
        {
            // EKS would see nothing to do, though its copy of the desired size may lag behind the real one.
            return self.aws.set_scaling_bounds(&live, bounds).await;
        }
        let update = self.aws.set_managed_bounds(&self.target.name, &group.name, bounds).await?;
        self.await_update(Some(&group.name), &update).await
    }

    pub(super) async fn mend_managed_group(
        self,
        group: &GroupRef,
        labels: &Pairs,
        taints: &BTreeSet<Taint>,
        tags: &Pairs,
    ) -> Result<()> {
        let live = self.idle_managed_group(group).await?;
        let mut missing = tags.clone();
        missing.retain(|key, value| live.tags.get(key) != Some(value));
        if !missing.is_empty() {
            self.aws.tag_managed_group(&live.arn, missing).await?;
        }
        if (&live.labels, &live.taints) == (labels, taints) {
            return Ok(());
        }
        let update = self.aws.set_labels_and_taints(&self.target.name, &live, labels, taints).await?;
        self.await_update(Some(&group.name), &update).await
    }

    pub(super) async fn retag(self, group: &GroupRef, set: &Pairs, remove: &BTreeSet<String>) -> Result<()> {
        let live = self.existing(group).await?;
        // Removals go first, to make room under the limit of 50.
        // eksctl keeps to the same, in pkg/cfn/builder/nodegroup.go.
        self.aws.untag_scaling_group(&live, &Vec::from_iter(remove.iter().map(String::as_str))).await?;
        self.aws.tag_scaling_group(&live, set).await
    }

    pub(super) async fn freeze(self, group: &GroupRef, cordon: bool) -> Result<()> {
        let Some(live) = self.find(group).await? else { return Ok(()) };
        // Before any write, so that a cluster which is out of reach leaves the group as it was.
        let kube = if cordon && live.desired > 0 { Some(self.run.kube().await?) } else { None };
        self.pause_processes(&live, &["AZRebalance", "Launch"]).await?;
        // An autoscaler passes over a full group, where it would wait on one that launches nothing.
        match self.set_bounds(group, &live, |live| Bounds { max: live.desired, ..live.bounds() }).await {
            // EKS takes no update of a group that has failed, and that must not keep it from being removed.
            Err(
                error @ (Error::Refused { .. } | Error::UpdateFailed { .. } | Error::DeletedMeanwhile { .. }),
            ) => {
                self.warn(format!("its maximum size stays as it is: {error}"));
            }
            other => other?,
        }
        if let Some(kube) = kube {
            kube.cordon(&self.reread(&live).await?.instance_ids()).await?;
        }
        Ok(())
    }

    /// The maximum size is not known here; to the planner it is drift like any other.
    pub(super) async fn thaw(self, group: &GroupRef) -> Result<()> {
        let Some(live) = self.find(group).await? else { return Ok(()) };
        if !live.instances.is_empty() {
            self.run.kube().await?.uncordon(&live.instance_ids()).await?;
        }
        self.resume_processes(&live).await
    }

    pub(super) async fn release_hook(self, group: &GroupRef) -> Result<()> {
        if group.kind == GroupKind::Managed {
            return Ok(());
        }
        self.aws.delete_lifecycle_hook(&group.name, &names::lifecycle_hook(self.target)).await
    }

    pub(super) async fn restore_hook(self, group: &GroupRef, seconds: u64, metadata: &str) -> Result<()> {
        let hook = names::lifecycle_hook(self.target);
        self.aws.put_termination_hook(&group.name, &hook, seconds, metadata).await
    }

    /// Suspends those of `processes` that run. The tag names them first, so a later run knows which are ours.
    pub(super) async fn pause_processes(self, live: &ScalingGroup, processes: &[&str]) -> Result<()> {
        let running = processes.iter().filter(|process| !live.suspended.contains(**process));
        let running: Vec<String> = running.map(|process| (*process).to_owned()).collect();
        let ours: BTreeSet<String> = paused_by_us(live).into_iter().chain(running.clone()).collect();
        let mark = Pairs::from([(PAUSED_TAG.to_owned(), Vec::from_iter(ours).join(" "))]);
        self.aws.tag_scaling_group(live, &mark).await?;
        self.aws.suspend_processes(&live.name, running).await
    }

    pub(super) async fn resume_processes(self, live: &ScalingGroup) -> Result<()> {
        self.aws.resume_processes(&live.name, paused_by_us(live)).await?;
        self.aws.untag_scaling_group(live, &[PAUSED_TAG]).await
    }

    /// EKS takes one update of a group at a time.
    async fn idle_managed_group(self, group: &GroupRef) -> Result<LiveGroup> {
        let look = || async {
            let live =
                self.aws.managed_group(self.target, &group.name).await?.ok_or_else(|| gone(&group.name))?;
            Ok(Some(live).filter(|live| !matches!(live.status.as_str(), "CREATING" | "UPDATING")))
        };
        self.run.unless_interrupted(self.run.pace.until(look)).await
    }
}

fn paused_by_us(live: &ScalingGroup) -> Vec<String> {
    live.tags.get(PAUSED_TAG).into_iter().flat_map(|names| names.split_whitespace()).map(Into::into).collect()
}

fn gone(group: &str) -> Error {
    Error::DeletedMeanwhile { what: format!("group {group}") }
}
