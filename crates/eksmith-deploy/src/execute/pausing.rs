//! Pausing a group while nodes leave it, and putting it back into service.
//!
//! The group is tagged before any of its nodes is marked, and untagged last. So whatever a killed run has left on the
//! nodes, the next plan knows of it from the tag.

use std::collections::BTreeSet;

use eksmith_core::cfn::names::{PAUSED_TAG, ROLLING_TAG};
use eksmith_core::model::Pairs;
use eksmith_core::plan::GroupRef;

use super::run::{Paused, Run, Task};
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;
use crate::{Error, Result};

/// A word in the tag, beside the names of the processes, which says that our cordons carry an annotation. Those of the
/// first release had none.
const ANNOTATED: &str = "annotated";

impl ScalingGroup {
    pub(super) fn is_paused(&self) -> bool {
        self.tags.contains_key(PAUSED_TAG)
    }

    /// Whether we keep it from launching.
    pub(super) fn is_frozen(&self) -> bool {
        self.pause_words().any(|word| word == "Launch")
    }

    fn pause_words(&self) -> impl Iterator<Item = &str> {
        self.tags.get(PAUSED_TAG).into_iter().flat_map(|words| words.split_whitespace())
    }

    /// The instances on which a cordon is ours though it has no annotation.
    fn cordoned_by_first_release(&self) -> Vec<String> {
        if !self.is_paused() || self.pause_words().any(|word| word == ANNOTATED) {
            return vec![];
        }
        let was_rolling = self.tags.contains_key(ROLLING_TAG) && !self.is_frozen();
        self.instances.iter().filter(|it| it.outdated || !was_rolling).map(|it| it.id.clone()).collect()
    }
}

impl Task<'_> {
    /// Suspends those of `processes` that run. The tag names them first, so a later run knows which are ours.
    pub(super) async fn pause(self, group: &GroupRef, live: &ScalingGroup, processes: &[&str]) -> Result<()> {
        self.adopt_cordons(live).await?;
        let paused = Paused { step: self.index, group: group.clone(), bounds: None };
        self.run.paused.lock().await.entry(live.name.clone()).or_insert(paused);
        let running: Vec<_> = processes.iter().copied().filter(|it| !live.suspended.contains(*it)).collect();
        let words: BTreeSet<_> = live.pause_words().chain(running.clone()).chain([ANNOTATED]).collect();
        let mark = Pairs::from([(PAUSED_TAG.to_owned(), Vec::from_iter(words).join(" "))]);
        self.aws.tag_scaling_group(live, &mark).await?;
        self.aws.suspend_processes(&live.name, running.into_iter().map(Into::into).collect()).await
    }

    async fn adopt_cordons(self, live: &ScalingGroup) -> Result<()> {
        let instances = live.cordoned_by_first_release();
        if !instances.is_empty() {
            self.run.kube().await?.adopt_cordons(&instances).await?;
        }
        Ok(())
    }

    /// Takes all our marks off a paused group and its nodes.
    pub(super) async fn release(self, live: &ScalingGroup) -> Result<()> {
        if !live.is_paused() {
            return Ok(());
        }
        let unmarked = async {
            if !live.instances.is_empty() {
                self.adopt_cordons(live).await?;
                self.run.kube().await?.unmark(&live.instance_ids()).await?;
            }
            Ok::<_, Error>(())
        };
        let unmarked = unmarked.await;
        let processes = live.pause_words().filter(|word| *word != ANNOTATED).map(Into::into).collect();
        self.aws.resume_processes(&live.name, processes).await?;
        unmarked?;
        self.aws.untag_scaling_group(live, &[PAUSED_TAG]).await?;
        self.run.paused.lock().await.remove(&live.name);
        Ok(())
    }

    /// The step's own failure comes first, and that of cleaning up after it is then only a warning.
    pub(super) fn after_cleaning_up(self, outcome: Result<()>, cleaned: Result<()>) -> Result<()> {
        if let (Err(_), Err(error)) = (&outcome, &cleaned) {
            self.warn(format!("the group is not back as it was, which the next plan will mend: {error}"));
        }
        outcome.and(cleaned)
    }

    pub(super) async fn freeze(self, group: &GroupRef, cordon: bool) -> Result<()> {
        let Some(live) = self.find(group).await? else { return Ok(()) };
        // Before any write, so that a cluster which is out of reach leaves the group as it was.
        let kube = self.run.unless_interrupted(self.run.kube());
        let kube = if cordon && live.desired > 0 { Some(kube.await?) } else { None };
        self.pause(group, &live, &["AZRebalance", "Launch"]).await?;
        self.run
            .paused
            .lock()
            .await
            .entry(live.name.clone())
            .and_modify(|it| it.bounds = Some(live.bounds()));
        // An autoscaler passes over a full group, where it would wait on one that launches nothing. The minimum would
        // keep instances from being ended.
        let full = |live: &ScalingGroup| Bounds { min: 0, desired: live.desired, max: live.desired };
        match self.set_bounds(group, &live, full).await {
            // EKS takes no update of a group that has failed, and that must not keep it from being removed.
            Err(
                error @ (Error::Refused { .. } | Error::UpdateFailed { .. } | Error::DeletedMeanwhile { .. }),
            ) => {
                self.warn(format!("its maximum size stays as it is: {error}"));
            }
            other => other?,
        }
        if let Some(kube) = kube {
            kube.mark_as_leaving(&self.reread(&live).await?.instance_ids()).await?;
        }
        Ok(())
    }

    /// The bounds are not known here; to the planner they are drift like any other.
    pub(super) async fn thaw(self, group: &GroupRef) -> Result<()> {
        let Some(live) = self.find(group).await? else { return Ok(()) };
        self.release(&live).await
    }
}

impl<'a> Run<'a> {
    /// After a failure or an interruption, puts every group that this run has paused back into service.
    pub async fn release_all(&'a self) {
        let paused = std::mem::take(&mut *self.paused.lock().await);
        let release = |Paused { step, group, bounds }| async move {
            let task = self.task(step);
            let work = async {
                let Some(live) = task.find(&group).await? else { return Ok(()) };
                task.release(&live).await?;
                let Some(Bounds { min, max, .. }) = bounds else { return Ok(()) };
                let as_before = |&ScalingGroup { desired, .. }: &_| Bounds {
                    min: min.min(desired),
                    desired,
                    max: max.max(desired),
                };
                task.set_bounds(&group, &live, as_before).await
            };
            match work.await {
                Ok(()) | Err(Error::Interrupted) => {}
                Err(error) => task.warn(format!("{} is not back in service: {error}", group.name)),
            }
        };
        futures::future::join_all(Vec::from_iter(paused.into_values().map(release))).await;
    }
}

#[cfg(test)]
mod tests {
    use eksmith_core::facts::LiveInstance;

    use super::*;

    #[test]
    fn bare_cordons_are_ours_only_in_a_group_that_the_first_release_paused() {
        let instance = |id: &str| LiveInstance { id: id.into(), zone: "a".into(), outdated: id == "old" };
        for (tags, ours) in [
            (vec![], ""),
            (vec![(PAUSED_TAG, "AZRebalance Launch")], "old new"),
            (vec![(PAUSED_TAG, "AZRebalance"), (ROLLING_TAG, "2")], "old"),
            (vec![(PAUSED_TAG, "AZRebalance Launch annotated")], ""),
        ] {
            let group = ScalingGroup {
                tags: tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
                instances: vec![instance("old"), instance("new")],
                ..ScalingGroup::default()
            };
            assert_eq!(group.cordoned_by_first_release().join(" "), ours, "{tags:?}");
        }
    }
}
