//! The one way by which a node leaves, be it in a roll, a hand-over, a shrink or a removal.
//!
//! Pods are kept off all nodes that are to leave. Then, batch by batch, new nodes come first if any are due, and the old
//! ones leave the load balancers, are drained, see their pods run again and their volumes detached, and are ended.

mod ending;
mod order;
mod supply;

use std::collections::BTreeSet;
use std::time::Duration;

use eksmith_core::model::Update;
use eksmith_core::plan::GroupRef;
use eksmith_kube::{DEREGISTRATION, DrainEvent, DrainOptions, Kube, MoveOptions, Mover};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use tokio::time::{Instant, sleep, sleep_until};

pub use self::order::{Candidate, first_to_go};
pub use self::supply::Supply;
use super::Task;
use crate::aws::ScalingGroup;
use crate::{Error, Result};

/// A volume detaches within seconds of its pod's end. One that a DaemonSet uses never does.
const DETACHMENT: Duration = Duration::from_mins(2);

/// Takes nodes out of some groups.
pub struct Retirement<'a> {
    task: Task<'a>,
    update: &'a Update,
    kube: Kube,
    mover: Mover,
    groups: Vec<(&'a GroupRef, ScalingGroup)>,
    /// How many nodes have left, and how many are to in all.
    progress: (usize, usize),
}

impl<'a> Retirement<'a> {
    /// It only reads.
    pub async fn open(
        task: Task<'a>,
        groups: Vec<(&'a GroupRef, ScalingGroup)>,
        update: &'a Update,
    ) -> Result<Self> {
        let run = task.run;
        let options = MoveOptions {
            drain: DrainOptions {
                timeout: update.drain_timeout,
                force: run.options.force,
                ..Default::default()
            },
            ready_timeout: update.ready_timeout,
            allow_disruption: run.allows_disruption(),
        };
        let kube = run.unless_interrupted(run.kube()).await?;
        let mover =
            run.unless_interrupted(async { Ok(Mover::open(&kube, &run.moves, options).await?) }).await?;
        Ok(Self { task, update, kube, mover, groups, progress: (0, 0) })
    }

    /// The instances of its groups, and of `others`.
    pub async fn candidates(&mut self, others: Option<&ScalingGroup>) -> Result<Vec<Candidate>> {
        let (nodes, tied) = tokio::try_join!(self.kube.nodes(), self.mover.tied_to_their_zone())?;
        let others = others.filter(|other| self.groups.iter().all(|(_, live)| live.name != other.name));
        let instances =
            self.groups.iter().map(|(_, live)| live).chain(others).flat_map(|live| &live.instances);
        Ok(instances.map(|instance| Candidate::new(instance, &nodes, &tied)).collect())
    }

    /// The instances that hold a pod which would have to be moved.
    pub async fn occupied(&mut self) -> Result<BTreeSet<String>> {
        Ok(self.mover.occupied().await?)
    }

    /// Ends the `leaving` instances, while a `supply` brings their successors. After a failure those that are left take
    /// pods again. The groups stay paused either way.
    pub async fn retire(mut self, leaving: Vec<String>, supply: Option<&mut Supply<'a>>) -> Result<()> {
        let outcome = self.retire_in_batches(leaving.clone(), supply).await;
        if let Err(cause) = &outcome {
            if let Err(error) = self.kube.unmark(&leaving).await {
                self.task.warn(format!("{} may still be cordoned: {error}", leaving.join(", ")));
            } else if matches!(cause, Error::Kubernetes(eksmith_kube::Error::SuccessorsNotReady { .. })) {
                // The failure is what the user needs to hear of, and this can only soften it.
                let _ = self.mover.send_back(&leaving).await;
            }
        }
        outcome
    }

    /// The same for spare instances of a paused group, which hold hardly any pods: they go in one batch.
    fn retire_at_once(mut self, spare: Vec<String>) -> BoxFuture<'a, Result<()>> {
        let work = async move {
            self.progress = (0, spare.len());
            let mut batch = self.candidates(None).await?;
            batch.retain(|it| spare.contains(&it.instance.id));
            self.take_out(&batch, &spare, None).await
        };
        work.boxed()
    }

    async fn retire_in_batches(
        &mut self,
        mut left: Vec<String>,
        mut supply: Option<&mut Supply<'a>>,
    ) -> Result<()> {
        let task = self.task;
        self.refresh().await?;
        let in_groups = self.groups.iter().flat_map(|(_, live)| &live.instances).count() as u32;
        let mut batch = self.update.batch.of(supply.as_ref().map_or(in_groups, |supply| supply.old_size()));
        for (group, live) in &self.groups {
            // Rebalancing would end serving nodes of its own choosing.
            task.pause(group, live, &["AZRebalance"]).await?;
        }
        self.kube.mark_as_leaving(&left).await?;
        self.progress = (0, left.len());
        // A whole group that holds no pod has nothing that batches would protect.
        let is_removal = supply.is_none() && self.groups.iter().all(|(_, live)| live.is_frozen());
        if is_removal
            && self.update.pause.is_zero()
            && self.occupied().await?.is_disjoint(&BTreeSet::from_iter(left.clone()))
        {
            batch = in_groups.max(1);
        }
        while !left.is_empty() {
            let is_first = self.progress.0 == 0;
            let pause = if is_first { Duration::ZERO } else { self.update.pause };
            task.run.unless_interrupted(sleep(pause).map(Ok)).await?;
            // The pods of one node show whether the new nodes will do.
            let count = if is_first && supply.is_some() { 1 } else { left.len().min(batch as usize) };
            if let Some(supply) = &mut supply {
                supply.provide_for((left.len() - count) as u32).await?;
                self.refresh().await?;
            }
            let candidates = self.candidates(supply.as_ref().map(|supply| supply.live())).await?;
            let chosen = first_to_go(&candidates, |id| left.iter().any(|it| it == id), count);
            // A workload can often spare what has come back to one node, but seldom to several.
            let at_once = if count > 1 && self.mover.has_returners(&ids(&chosen)).await? { 1 } else { count };
            for batch in chosen.chunks(at_once) {
                self.take_out(batch, &left, supply.as_deref_mut()).await?;
            }
            self.refresh().await?;
            left.retain(|id| {
                self.groups.iter().any(|(_, live)| live.instances.iter().any(|it| it.id == *id))
            });
            self.progress.0 = self.progress.1 - left.len();
            task.progress(stage(self.progress));
        }
        Ok(())
    }

    async fn refresh(&mut self) -> Result<()> {
        for (_, live) in &mut self.groups {
            *live = self.task.reread(live).await?;
        }
        Ok(())
    }

    /// Empties and ends one batch of the instances that are `left`.
    async fn take_out(
        &mut self,
        batch: &[Candidate],
        left: &[String],
        mut supply: Option<&mut Supply<'a>>,
    ) -> Result<()> {
        let (task, ids, progress) = (self.task, ids(batch), self.progress);
        let report = move |event: DrainEvent| match event {
            DrainEvent::Cordoned { .. } | DrainEvent::NodeDrained { .. } => {}
            DrainEvent::Deleted { .. } | DrainEvent::GivenUp { .. } | DrainEvent::EndedWithNode { .. } => {
                task.warn(event.to_string())
            }
            _ => task.progress(format!("{}; {event}", stage(progress))),
        };
        if let Some(supply) = &mut supply {
            supply.cover_zones_of(batch).await?;
        }
        self.mover.prepare(left, &ids).await?;
        let is_target = self.kube.leave_load_balancers(&ids).await?;
        let deregistered = is_target.then(|| Instant::now() + DEREGISTRATION.min(self.update.drain_timeout));

        let (mut can_add_nodes, mut round) = (supply.is_some(), 0);
        loop {
            let vacate = self.mover.vacate(&ids, can_add_nodes, report).err_into();
            match (task.run.unless_interrupted(vacate).await, &mut supply) {
                (Err(error), Some(supply)) if can_add_nodes && !error.reasons_for_pending().is_empty() => {
                    can_add_nodes = supply.add_room(batch, &error.reasons_for_pending(), round).await?;
                    round += 1;
                }
                (outcome, _) => break outcome?,
            }
        }

        let detachment = self.mover.await_detachment(DETACHMENT.min(self.update.drain_timeout));
        for node in task.run.unless_interrupted(detachment.err_into()).await? {
            task.warn(format!("{node} ends with a volume attached, which may take minutes to come free"));
        }
        if let Some(deregistered) = deregistered {
            task.progress(format!("{}; waiting for load balancers to let go", stage(progress)));
            task.run.unless_interrupted(sleep_until(deregistered).map(Ok)).await?;
        }
        for (_, live) in &self.groups {
            let ended = task.end_instances(live, &ids).await?;
            supply.iter_mut().for_each(|supply| supply.note_ended(&live.name, ended));
        }
        task.run.unless_interrupted(self.mover.see_off(report).err_into()).await
    }
}

pub fn ids(candidates: &[Candidate]) -> Vec<String> {
    candidates.iter().map(|it| it.instance.id.clone()).collect()
}

fn stage((drained, total): (usize, usize)) -> String {
    format!("{drained} of {total} nodes drained")
}
