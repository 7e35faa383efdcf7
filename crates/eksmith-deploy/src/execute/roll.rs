//! Replacing nodes: within a self-managed group, or by a group's next generation.

use eksmith_core::model::{Size, Update};
use eksmith_core::plan::GroupRef;

use super::Task;
use super::retire::{Retirement, Supply};
use crate::aws::ScalingGroup;
use crate::{Error, Result};

impl<'a> Task<'a> {
    pub(super) async fn roll(self, group: &'a GroupRef, size: Size, update: &'a Update) -> Result<()> {
        let live = self.ready_to_grow(group, |outdated| outdated).await?;
        let mut supply = Supply::in_place(self, group, live, size, update);
        let outcome = async {
            loop {
                let outdated = supply.live().instances.iter().filter(|instance| instance.outdated);
                let outdated: Vec<_> = outdated.map(|instance| instance.id.clone()).collect();
                if outdated.is_empty() {
                    return Ok(());
                }
                let retirement = Retirement::open(self, vec![(group, supply.live().clone())], update).await?;
                supply.prove_one().await?;
                retirement.retire(outdated, Some(&mut supply)).await?;
                supply.refresh().await?;
            }
        };
        let outcome = outcome.await;
        self.conclude(supply, outcome).await
    }

    pub(super) async fn hand_over(
        self,
        from: &'a [GroupRef],
        to: &'a GroupRef,
        (size, nodes): (Size, u32),
        update: &'a Update,
    ) -> Result<()> {
        let old = self.all_found(from).await?;
        let nodes = old.iter().map(|(_, live)| live.desired).fold(nodes, u32::max);
        let live = self.ready_to_grow(to, |_| false).await?;
        let mut supply = Supply::in_place(self, to, live, size, update).taking_over(nodes);
        let outcome = async {
            // What a killed run has paused goes back into service if this one fails.
            for (group, live) in old.iter().filter(|(_, live)| live.is_paused()) {
                self.pause(group, live, &[]).await?;
            }
            if old.iter().any(|(_, live)| !live.instances.is_empty()) {
                supply.prove_one().await?;
            }
            for (group, _) in &old {
                self.freeze(group, true).await?;
            }
            self.empty_groups(from, update, Some(&mut supply)).await
        };
        let outcome = outcome.await;
        self.conclude(supply, outcome).await
    }

    /// The group, without what an earlier run has left on the nodes that now stay. `leaves` is told whether a node is
    /// outdated.
    async fn ready_to_grow(self, group: &GroupRef, leaves: fn(bool) -> bool) -> Result<ScalingGroup> {
        let live = self.existing(group).await?;
        if !live.is_paused() {
            return Ok(live);
        } else if live.is_frozen() {
            self.release(&live).await?;
        } else {
            let staying = live.instances.iter().filter(|instance| !leaves(instance.outdated));
            let staying: Vec<_> = staying.map(|instance| instance.id.clone()).collect();
            self.run.unless_interrupted(self.run.kube()).await?.unmark(&staying).await?;
        }
        self.reread(&live).await
    }

    /// Gives the group its size, or takes back what is of no use after a failure, and then takes our marks off.
    async fn conclude(self, mut supply: Supply<'a>, mut outcome: Result<()>) -> Result<()> {
        if outcome.is_ok() {
            outcome = supply.finish().await;
        }
        if matches!(outcome, Err(Error::RollCalledOff { .. } | Error::Kubernetes(_)))
            && let Err(error) = supply.withdraw().await
        {
            self.warn(format!("the new instances are still there: {error}"));
        }
        self.after_cleaning_up(outcome, supply.restore().await)
    }
}
