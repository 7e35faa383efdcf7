//! Changing a group's size. Left to choose a node to end, EKS and Auto Scaling would ignore disruption budgets.
//! For EKS, see its User Guide, managed-node-groups.html.

use eksmith_core::model::{Size, Update};
use eksmith_core::plan::GroupRef;

use super::Task;
use super::retire::{Retirement, first_to_go, ids};
use crate::Result;
use crate::aws::ScalingGroup;
use crate::aws::write::Bounds;

impl<'a> Task<'a> {
    pub(super) async fn resize(self, group: &'a GroupRef, size: Size, update: &'a Update) -> Result<()> {
        let live = self.existing(group).await?;
        if is_too_large(&live, size) {
            let outcome = self.shrink(group, &live, size, update).await;
            let released = async { self.release(&self.reread(&live).await?).await };
            self.after_cleaning_up(outcome, released.await)?;
        }
        let wanted =
            |live: &ScalingGroup| Bounds { min: size.min, desired: size.settle(live.desired), max: size.max };
        self.set_bounds(group, &live, wanted).await
    }

    /// Retires nodes until the group has no more than `size` allows. It leaves the group paused.
    pub(super) async fn shrink(
        self,
        group: &'a GroupRef,
        live: &ScalingGroup,
        size: Size,
        update: &'a Update,
    ) -> Result<()> {
        let mut live = live.clone();
        // An autoscaler may add nodes meanwhile.
        while is_too_large(&live, size) {
            let mut retirement = Retirement::open(self, vec![(group, live.clone())], update).await?;
            // Launches that are still owed are called off, or they would replace the nodes that go.
            let room = |live: &ScalingGroup| Bounds {
                min: live.min.min(size.min).min(present(live)),
                desired: present(live),
                max: live.max,
            };
            self.set_bounds(group, &live, room).await?;
            let count = (present(&live) - size.settle(live.desired)) as usize;
            let leaving = first_to_go(&retirement.candidates(None).await?, |_| true, count);
            retirement.retire(ids(&leaving), None).await?;
            live = self.reread(&live).await?;
        }
        Ok(())
    }
}

fn present(live: &ScalingGroup) -> u32 {
    live.desired.min(live.instances.len() as u32)
}

fn is_too_large(live: &ScalingGroup, size: Size) -> bool {
    present(live) > size.settle(live.desired)
}
