//! Moving pods off nodes that are about to end: a drain that also sees to it that the pods run again elsewhere.

mod controllers;
mod ledger;
mod notes;
mod patience;
mod returners;
mod spread;
mod successors;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::Discriminant;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use tokio::time::{Instant, sleep};

use self::ledger::{Hold, Ledger, Workload, by_workload};
use self::patience::Prospects;
use super::evictions::eviction;
use super::run::Drain;
use super::view::PODS;
use super::{DrainEvent, DrainOptions, Targets};
use crate::client::Request;
use crate::pods::Pod;
use crate::resource::with_query;
use crate::watch::Watch;
use crate::{Error, Kube, Trouble};

/// How often a pod that keeps landing in the wrong place is evicted.
const TRIES: u32 = 3;
/// Enough for a controller to make a pod again, and for the scheduler to place it.
const TIME_TO_LAND: Duration = Duration::from_secs(2);

type OnEvent<'a> = &'a mut (dyn FnMut(DrainEvent) + Send);

/// The pods that are being moved. Clones share them, so that drains which run side by side do not each take one of a
/// workload's last two replicas.
#[derive(Clone, Debug, Default)]
pub struct Moves(Arc<Mutex<Ledger>>);

impl Moves {
    /// For a run that goes on to remove these `deployments`, by namespace and name. Their pods are evicted like any
    /// other, and no successor is waited for.
    pub fn before_removing<'a>(deployments: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let removed = deployments.map(|(namespace, name)| Workload::deployment(namespace, name)).collect();
        Self(Arc::new(Mutex::new(Ledger { removed, ..Ledger::default() })))
    }

    /// Notes the pods that have no place now, before any node is added, so that no move is held up for their sake.
    pub async fn note_unplaced(&self, kube: &Kube) -> Result<(), Error> {
        let pods =
            kube.list::<Pod>(Request::get(with_query(PODS, "fieldSelector", "spec.nodeName="))).await?;
        let refused = pods.items.iter().filter(|pod| pod.trouble().scheduler_reason().is_some());
        self.ledger().unplaced =
            by_workload(refused).into_iter().map(|(it, pods)| (it, pods.len())).collect();
        Ok(())
    }

    /// Until what it returns is dropped, every move takes it that room for Pending pods is on its way.
    pub fn expect_nodes(&self) -> impl Send + use<> {
        Arc::clone(&self.ledger().launches)
    }

    fn expects_nodes(&self) -> bool {
        Arc::strong_count(&self.ledger().launches) > 1
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How far a move may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MoveOptions {
    /// For the evictions.
    pub drain: DrainOptions,
    /// How long the evicted pods' successors get to turn Ready.
    pub ready_timeout: Duration,
    /// Successors that do not come up are only reported. Budgets still hold.
    pub allow_disruption: bool,
}

/// Moves pods off one batch of nodes after another, and follows all the cluster's pods meanwhile.
pub struct Mover {
    kube: Kube,
    moves: Moves,
    options: MoveOptions,
    pods: Watch<Pod>,
    /// The instances that are yet to leave.
    leaving: Vec<String>,
    /// The labels that have been taken off nodes since the last call of `vacate`.
    hidden: BTreeSet<String>,
    /// The names of the nodes that are being emptied.
    nodes: BTreeSet<String>,
    can_add_nodes: bool,
    /// The workloads whose successors are waited for.
    awaited: BTreeSet<Workload>,
    /// The uids of the pods that this mover has chosen for eviction.
    claimed: BTreeSet<String>,
    /// The last Ready pods that are held back, by uid.
    held: BTreeMap<String, Held>,
    /// Since when each successor has had each kind of trouble, by name.
    troubled: HashMap<(String, Discriminant<Trouble>), Instant>,
    /// Since when each workload has had fewer pods than before.
    short_since: BTreeMap<Workload, Instant>,
    prospects: Option<(Instant, Prospects)>,
    /// When something last happened that may give a Pending pod a place.
    last_hope: Option<Instant>,
    last_tick: Instant,
    /// The pods that will end with their node: the name of each, that of its node, and the request that deletes it.
    written_off: Vec<(String, String, Request)>,
}

struct Held {
    workload: Workload,
    how: Hold,
    since: Instant,
}

impl Mover {
    /// Starts to follow the cluster's pods.
    pub async fn open(kube: &Kube, moves: &Moves, options: MoveOptions) -> Result<Self, Error> {
        let mut mover = Self {
            kube: kube.clone(),
            moves: moves.clone(),
            options,
            pods: Watch::open(kube, [PODS.into()]).await?,
            leaving: Vec::new(),
            hidden: BTreeSet::new(),
            nodes: BTreeSet::new(),
            can_add_nodes: false,
            awaited: BTreeSet::new(),
            claimed: BTreeSet::new(),
            held: BTreeMap::new(),
            troubled: HashMap::new(),
            short_since: BTreeMap::new(),
            prospects: None,
            last_hope: None,
            last_tick: Instant::now(),
            written_off: Vec::new(),
        };
        mover.catch_up()?;
        Ok(mover)
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        tokio::task::unconstrained(self.pods.changed()).now_or_never().unwrap_or(Ok(()))
    }

    /// The instances that hold a pod which would have to be moved.
    pub async fn occupied(&mut self) -> Result<BTreeSet<String>, Error> {
        self.catch_up()?;
        self.kube.instances_under(self.pods.iter().filter(|pod| pod.must_leave()).collect()).await
    }

    /// The instances that hold a pod which a volume or a selector ties to its zone.
    pub async fn tied_to_their_zone(&mut self) -> Result<BTreeSet<String>, Error> {
        self.catch_up()?;
        let pods: Vec<_> = self.pods.iter().filter(|pod| pod.must_leave() && pod.is_placed()).collect();
        let has_claims = pods.iter().any(|pod| pod.volume_claims().next().is_some());
        let zonal = if has_claims { self.kube.zonal_claims().await? } else { BTreeSet::new() };
        let is_tied = |pod: &&Pod| pod.selects_a_zone() || pod.volume_claims().any(|it| zonal.contains(&it));
        self.kube.instances_under(pods.into_iter().filter(is_tied).collect()).await
    }

    /// Drains the `batch` that was prepared, and waits until the evicted pods' successors are Ready. It never evicts the
    /// last Ready pod of a workload that had several.
    ///
    /// If the caller `can_add_nodes`, a Pending successor ends it within seconds, and a further call carries on.
    pub async fn vacate(
        &mut self,
        batch: &[String],
        can_add_nodes: bool,
        mut on_event: impl FnMut(DrainEvent) + Send,
    ) -> Result<(), Error> {
        (self.can_add_nodes, self.prospects) = (can_add_nodes, None);
        self.troubled.clear();
        self.hidden.clear();
        let (kube, targets, mut pods) = (self.kube.clone(), Targets::instances(batch), Vec::new());
        for _ in 0..TRIES {
            self.catch_up()?;
            let drain = Drain::new(&kube, self.options.drain, &mut on_event);
            let report = drain.moving_with(self).run(&targets).await?;
            self.nodes.extend(report.nodes);
            self.held.clear();
            self.note_departures();
            self.await_successors(&mut on_event).await?;
            pods = self.write_off_returners().await?;
            if pods.is_empty() {
                return Ok(());
            }
        }
        Err(Error::PodsComeBack { pods })
    }

    fn note_departures(&self) {
        for (uid, claim) in self.moves.ledger().debts.values_mut().flat_map(|debt| &mut debt.claims) {
            claim.has_left |= self.claimed.contains(uid);
        }
    }

    /// Waits up to `timeout` until the vacated nodes have no volume attached, and returns the names of those that
    /// still have. A volume whose instance ends first is held for minutes. aws-ebs-csi-driver, issue 1955.
    pub async fn await_detachment(&self, timeout: Duration) -> Result<Vec<String>, Error> {
        // A pod that has come back keeps its volumes, however long one waits.
        let mut nodes = self.nodes.clone();
        nodes.retain(|name| self.written_off.iter().all(|(_, node, _)| node != name));
        self.kube.await_detachment(&nodes, timeout).await
    }

    /// After a move has failed and the `old` instances take pods again: evicts the successors that do not come up where
    /// they are, so that they can go back. Only the scheduler decides whether they do.
    pub async fn send_back(&mut self, old: &[String]) -> Result<(), Error> {
        let old: BTreeSet<_> =
            self.kube.nodes_of(old).await?.into_iter().map(|it| it.metadata.name).collect();
        for _ in 0..TRIES {
            self.catch_up()?;
            let awaited = self.waiting().into_values().flatten();
            let stranded = awaited.filter_map(|awaited| self.pods.get(&awaited.pod));
            let stranded = stranded.filter(|pod| pod.is_placed() && !old.contains(&pod.spec.node_name));
            let mut any = false;
            for eviction in Vec::from_iter(stranded.map(eviction)) {
                any |= self.kube.send(eviction).await.is_ok();
            }
            if !any {
                break;
            }
            sleep(TIME_TO_LAND).await;
        }
        Ok(())
    }
}

/// Pods that were chosen and never evicted count again for the other drains.
impl Drop for Mover {
    fn drop(&mut self) {
        let present: BTreeSet<_> =
            self.pods.iter().filter(|pod| !pod.is_terminating()).map(|pod| &pod.metadata.uid).collect();
        for debt in self.moves.ledger().debts.values_mut() {
            debt.claims
                .retain(|uid, claim| claim.has_left || !self.claimed.contains(uid) || !present.contains(uid));
        }
        self.note_departures();
    }
}
