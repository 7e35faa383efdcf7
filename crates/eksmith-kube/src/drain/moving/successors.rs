//! Watching the pods that take the place of evicted ones.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::ledger::{Debt, Hold, Workload, by_workload, hold};
use super::patience::{Prospects, patience};
use super::{Held, MoveOptions, Mover, OnEvent};
use crate::client::concurrently;
use crate::pods::Pod;
use crate::{AwaitedPod, DrainEvent, Error, Trouble};

/// How often what no watch tells is looked at again.
const TICK: Duration = Duration::from_secs(1);
/// The scheduler tries a pod again within this time of a node's arrival. Kubernetes reference, "kube-scheduler
/// Configuration", `podMaxBackoffSeconds`.
const BRIEF_HOLD: Duration = Duration::from_secs(10);
/// A controller that cannot be asked, and has made no successor in this time, is taken to want none.
const TIME_TO_REPLACE: Duration = Duration::from_secs(15);

impl Mover {
    /// Those of `pods` that may be evicted now. From here on, no drain of this run counts on them.
    pub(in crate::drain) fn admit<'p>(
        &mut self,
        pods: &[&'p Pod],
        forced: bool,
        on_event: OnEvent,
    ) -> Vec<&'p Pod> {
        let (fellows, mut ledger) = (by_workload(self.pods.iter()), self.moves.ledger());
        let (held_before, mut admitted) = (std::mem::take(&mut self.held), Vec::new());
        for &pod in pods {
            let uid = &pod.metadata.uid;
            let is_new = pod.is_up() && !pod.is_terminating() && !self.claimed.contains(uid);
            if let Some(workload) = Workload::of(pod).filter(|it| is_new && !ledger.removed.contains(it)) {
                // The drain's own watch may be ahead of ours.
                let others =
                    fellows.get(&workload).into_iter().flatten().filter(|it| it.metadata.uid != *uid);
                let all: Vec<_> = others.copied().chain([pod]).collect();
                let how = hold(pod, &all, ledger.debts.get(&workload));
                let since = held_before.get(uid).map_or_else(Instant::now, |held| held.since);
                if !forced && since.elapsed() < self.longest(how) {
                    if !held_before.contains_key(uid) {
                        on_event(DrainEvent::HeldBack { pod: pod.metadata.qualified_name() });
                    }
                    self.held.insert(uid.clone(), Held { workload, how, since });
                    continue;
                }
                ledger.claim(&workload, pod, &all, &self.nodes);
                self.claimed.insert(uid.clone());
                self.awaited.insert(workload);
            }
            admitted.push(pod);
        }
        admitted
    }

    fn longest(&self, hold: Hold) -> Duration {
        let MoveOptions { drain, ready_timeout, allow_disruption } = self.options;
        match hold {
            Hold::No => Duration::ZERO,
            Hold::Briefly => BRIEF_HOLD.min(drain.timeout / 2),
            Hold::UntilAnotherIsUp if allow_disruption => ready_timeout.min(drain.timeout / 2),
            Hold::UntilAnotherIsUp => Duration::MAX,
        }
    }

    pub(in crate::drain) fn holds_back(&self, pod: &Pod) -> bool {
        self.held.contains_key(&pod.metadata.uid)
    }

    /// Waits for a change of any pod, or for the next tick.
    pub(in crate::drain) async fn changed(&mut self) -> Result<(), Error> {
        tokio::select! {
            change = self.pods.changed() => change,
            () = sleep_until(self.last_tick + TICK) => Ok(()),
        }
    }

    /// Fails if a successor is past hope while pods are still to be evicted, of which budgets have `blocked` some.
    /// Once `time_is_up`, any
    /// successor with a fault is, since that is the cause and a closed budget only the effect.
    pub(in crate::drain) async fn check_drain(
        &mut self,
        blocked: &[&Pod],
        time_is_up: bool,
        on_event: OnEvent<'_>,
    ) -> Result<(), Error> {
        let mut lost = self.past_hope(|trouble| time_is_up && trouble.is_fault()).await?;
        if self.may_excuse(&lost) {
            self.excuse(&lost, on_event);
            // Its budget would stay closed until the timeout.
            let is_blocked =
                |workload: &Workload| blocked.iter().any(|pod| Workload::of(pod).as_ref() == Some(workload));
            lost.retain(|workload, _| !self.options.drain.force && is_blocked(workload));
        }
        stop_at(lost)
    }

    /// Waits until every workload that lost pods has as many up as before.
    pub(super) async fn await_successors(&mut self, on_event: OnEvent<'_>) -> Result<(), Error> {
        let began = Instant::now();
        let mut announced = None;
        loop {
            let time_is_up = began.elapsed() >= self.options.ready_timeout;
            let lost = self.past_hope(|_| time_is_up).await?;
            if self.may_excuse(&lost) {
                self.excuse(&lost, on_event);
            } else {
                stop_at(lost)?;
            }
            let mut waiting = self.waiting();
            {
                let mut ledger = self.moves.ledger();
                for paid in self.awaited.iter().filter(|workload| !waiting.contains_key(workload)) {
                    // Another drain may be in the middle of the same workload.
                    if ledger
                        .debts
                        .get(paid)
                        .is_some_and(|debt| debt.claims.values().all(|claim| claim.has_left))
                    {
                        ledger.debts.remove(paid);
                    }
                }
                waiting.retain(|workload, _| !ledger.debts.get(workload).is_some_and(|debt| debt.excused));
            }
            self.awaited.retain(|workload| waiting.contains_key(workload));
            let Some(first) = waiting.into_values().flatten().next() else { return Ok(()) };
            if announced.replace(first.clone()).as_ref() != Some(&first) {
                on_event(DrainEvent::Awaiting { reason: first.to_string() });
            }
            self.changed().await?;
        }
    }

    /// The workloads that are not whole again, with what each is waiting for.
    pub(super) fn waiting(&self) -> BTreeMap<Workload, Vec<AwaitedPod>> {
        let (pods, ledger) = (by_workload(self.pods.iter()), self.moves.ledger());
        let held = self.held.values().filter(|held| held.how == Hold::UntilAnotherIsUp);
        let held: BTreeSet<_> = held.map(|held| &held.workload).collect();
        let one_more = Debt::inherited(2);
        let awaited = self.awaited.iter().chain(held.iter().copied()).filter_map(|workload| {
            let debt = ledger.debts.get(workload).or(held.contains(workload).then_some(&one_more))?;
            let awaited = debt.awaited(workload, pods.get(workload).map_or(&[], Vec::as_slice));
            (!awaited.is_empty()).then(|| (workload.clone(), awaited))
        });
        awaited.collect()
    }

    /// The successors that have used up their patience, or whose trouble is `final_now`.
    async fn past_hope(
        &mut self,
        final_now: impl Fn(&Trouble) -> bool,
    ) -> Result<BTreeMap<Workload, Vec<AwaitedPod>>, Error> {
        let mut waiting = self.waiting();
        if self.last_tick.elapsed() >= TICK {
            self.ask_controllers(&waiting).await?;
            waiting = self.waiting();
            self.last_tick = Instant::now();
        }
        self.step_out_of_the_spread(waiting.values().flatten().collect()).await?;
        for pods in waiting.values_mut() {
            let mut lost = Vec::new();
            for pod in pods.drain(..) {
                if final_now(&pod.trouble) || self.has_used_up_its_patience(&pod).await? {
                    lost.push(pod);
                }
            }
            *pods = lost;
        }
        waiting.retain(|_, pods| !pods.is_empty());
        Ok(waiting)
    }

    async fn has_used_up_its_patience(&mut self, pod: &AwaitedPod) -> Result<bool, Error> {
        let can_add_nodes = self.can_add_nodes;
        let Some(least) = patience(&pod.trouble, Default::default(), can_add_nodes) else { return Ok(false) };
        let kind = std::mem::discriminant(&pod.trouble);
        let waited = self.troubled.entry((pod.pod.clone(), kind)).or_insert_with(Instant::now).elapsed();
        if waited < least {
            return Ok(false);
        }
        let prospects = match self.prospects {
            Some((asked, prospects)) if asked.elapsed() < 10 * TICK => prospects,
            _ => self.prospects.insert((Instant::now(), self.prospects().await?)).1,
        };
        let prospects = Prospects {
            node_is_starting: prospects.node_is_starting || (self.moves.expects_nodes() && !can_add_nodes),
            ..prospects
        };
        if prospects.node_is_starting {
            self.last_hope = Some(Instant::now());
        } else if self.last_hope.is_some_and(|then| then.elapsed() < least) {
            // The scheduler has had no time to notice.
            return Ok(false);
        }
        Ok(patience(&pod.trouble, prospects, can_add_nodes).is_some_and(|patience| waited >= patience))
    }

    /// A workload with fewer pods than before may have been scaled down, or deleted, or be a Job that is done.
    async fn ask_controllers(&mut self, waiting: &BTreeMap<Workload, Vec<AwaitedPod>>) -> Result<(), Error> {
        let short: Vec<(&Workload, usize)> = {
            let (pods, ledger) = (by_workload(self.pods.iter()), self.moves.ledger());
            let counted = waiting.iter().filter_map(|(workload, awaited)| {
                let debt = ledger.debts.get(workload)?;
                let present = debt.present(pods.get(workload).map_or(&[], Vec::as_slice)).len();
                let lacks_one = awaited.iter().any(|pod| pod.trouble == Trouble::Missing);
                (lacks_one || present < debt.up).then_some((workload, present))
            });
            counted.collect()
        };
        let answers =
            concurrently(short.iter().map(|(workload, _)| self.kube.pods_wanted_by(workload))).await?;
        self.short_since.retain(|workload, _| waiting.contains_key(workload));
        let mut ledger = self.moves.ledger();
        for ((workload, present), wanted) in short.into_iter().zip(answers) {
            let since = self.short_since.entry(workload.clone()).or_insert_with(Instant::now);
            if let Some(debt) = ledger.debts.get_mut(workload) {
                debt.wanted = wanted.or((since.elapsed() >= TIME_TO_REPLACE).then_some(present));
            }
        }
        Ok(())
    }

    /// Not while the caller could still add a node for them.
    fn may_excuse(&self, lost: &BTreeMap<Workload, Vec<AwaitedPod>>) -> bool {
        let lacks_room = lost.values().flatten().any(|pod| pod.trouble.scheduler_reason().is_some());
        self.options.allow_disruption && !(self.can_add_nodes && lacks_room)
    }

    /// Gives up on successors, with a warning for each workload.
    fn excuse(&self, lost: &BTreeMap<Workload, Vec<AwaitedPod>>, on_event: OnEvent) {
        let mut ledger = self.moves.ledger();
        for (workload, pods) in lost {
            let debt = ledger.debts.entry(workload.clone()).or_default();
            if !std::mem::replace(&mut debt.excused, true) {
                on_event(DrainEvent::GivenUp { reason: pods[0].to_string() });
            }
        }
    }
}

fn stop_at(lost: BTreeMap<Workload, Vec<AwaitedPod>>) -> Result<(), Error> {
    let mut pods: Vec<_> = lost.into_values().flatten().collect();
    pods.sort_by_key(|pod| !pod.trouble.is_fault());
    if pods.is_empty() { Ok(()) } else { Err(Error::SuccessorsNotReady { pods }) }
}
