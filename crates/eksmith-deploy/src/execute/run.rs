//! What the steps of one run share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use eksmith_core::facts::LiveCluster;
use eksmith_core::model::{Pairs, Target};
use eksmith_core::plan::{Action, GroupRef, Plan, Step};
use eksmith_kube::{Kube, Moves};
use tokio::sync::{Mutex, OnceCell, watch};
use tokio::time::Instant;

use super::Options;
use super::pace::Pace;
use super::stack_watch::StackWatch;
use crate::aws::write::Bounds;
use crate::{Aws, Error, Event, Result};

/// How long a step that needs Kubernetes waits for a new access entry to work.
const ACCESS_NEEDED: Duration = Duration::from_secs(60);
/// The same for a step that can do without.
const ACCESS_WANTED: Duration = Duration::from_secs(5);

pub struct Run<'a> {
    aws: &'a Aws,
    plan: &'a Plan,
    on_event: &'a (dyn Fn(Event) + Sync),
    interruptions: watch::Receiver<bool>,
    pub options: Options,
    pub stacks: StackWatch,
    pub pace: Pace,
    /// By stack name.
    pub outputs: Mutex<BTreeMap<String, Arc<OnceCell<Pairs>>>>,
    /// The cluster's VPC, which is remembered past the cluster's deletion.
    pub vpc: OnceCell<Option<String>>,
    /// The ids of the control plane's updates that are known to be over.
    pub finished_updates: Mutex<BTreeSet<String>>,
    /// The pods that its steps are moving.
    pub moves: Moves,
    /// The groups that it has paused and that still have nodes, by the name of their Auto Scaling group.
    pub paused: Mutex<BTreeMap<String, Paused>>,
    cluster: Mutex<Option<LiveCluster>>,
    kube: Mutex<Option<KubeAttempt>>,
}

/// A group that has to go back into service if the run fails.
pub struct Paused {
    pub step: usize,
    pub group: GroupRef,
    /// Those that it had, if it was frozen.
    pub bounds: Option<Bounds>,
}

/// The last try at the Kubernetes API.
struct KubeAttempt {
    ended: Instant,
    patience: Duration,
    outcome: Result<Kube>,
}

/// One step of a run.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub run: &'a Run<'a>,
    pub aws: &'a Aws,
    pub target: &'a Target,
    pub account: &'a str,
    pub step: &'a Step,
    pub index: usize,
}

impl<'a> Run<'a> {
    pub fn new(aws: &'a Aws, plan: &'a Plan, options: Options, on_event: &'a (dyn Fn(Event) + Sync)) -> Self {
        Self {
            aws,
            plan,
            on_event,
            interruptions: aws.interruptions(),
            options,
            stacks: StackWatch::default(),
            pace: Pace::new(),
            outputs: Mutex::default(),
            vpc: OnceCell::new(),
            finished_updates: Mutex::default(),
            moves: Moves::before_removing(plan.removed_deployments()),
            paused: Mutex::default(),
            cluster: Mutex::default(),
            kube: Mutex::default(),
        }
    }

    pub fn task(&'a self, index: usize) -> Task<'a> {
        let Plan { target, account, steps, .. } = self.plan;
        Task { run: self, aws: self.aws, target, account, step: &steps[index], index }
    }

    /// If the plan moves pods, notes those that have no place before it adds any node. A step that needs the cluster
    /// will say so if it is out of reach.
    pub async fn note_unplaced_pods(&self) {
        let retires = |step: &Step| {
            matches!(step.action, Action::Roll { .. } | Action::HandOver { .. } | Action::Drain { .. })
        };
        if self.plan.steps.iter().any(retires) {
            let note = async { Ok(self.moves.note_unplaced(&self.reach_kube(Duration::ZERO).await?).await?) };
            let _ = self.unless_interrupted(note).await;
        }
    }

    pub fn allows_disruption(&self) -> bool {
        self.plan.allow_disruption
    }

    pub fn is_interrupted(&self) -> bool {
        *self.interruptions.borrow()
    }

    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut interruptions = self.interruptions.clone();
        tokio::select! {
            biased;
            _ = interruptions.wait_for(|interrupted| *interrupted) => Err(Error::Interrupted),
            outcome = work => outcome,
        }
    }

    /// The cluster, described once until [`Run::forget_cluster`].
    pub async fn cluster(&self) -> Result<Option<LiveCluster>> {
        let mut known = self.cluster.lock().await;
        if known.as_ref().is_none_or(|cluster| cluster.status == "CREATING") {
            *known = self.aws.describe_cluster(&self.plan.target.name).await?;
        }
        Ok(known.clone())
    }

    pub async fn forget_cluster(&self) {
        *self.cluster.lock().await = None;
    }

    /// The Kubernetes API, once it lets the caller in.
    pub async fn kube(&self) -> Result<Kube> {
        self.reach_kube(ACCESS_NEEDED).await
    }

    /// The same for a step that can do without. The inner error says why it has to.
    pub async fn kube_if_open(&self) -> Result<Result<Kube, String>> {
        match self.reach_kube(ACCESS_WANTED).await {
            Err(Error::NoKubernetes(why)) => Ok(Err(why.lines().next().unwrap_or_default().to_owned())),
            other => other.map(Ok),
        }
    }

    async fn reach_kube(&self, patience: Duration) -> Result<Kube> {
        let asked = Instant::now();
        let mut last = self.kube.lock().await;
        // Steps that queued behind a failed try share it, or they would each wait in turn.
        let stands = |it: &&KubeAttempt| it.outcome.is_ok() || (it.ended >= asked && it.patience >= patience);
        if let Some(attempt) = last.as_ref().filter(stands) {
            return attempt.outcome.clone();
        }
        let target = &self.plan.target;
        let gone = || Error::NoKubernetes(format!("cluster {} does not exist", target.name));
        let kube = self.aws.kube(target, &self.cluster().await?.ok_or_else(gone)?)?;
        let outcome = kube.await_access(patience).await.map(|()| kube).map_err(Error::from);
        last.insert(KubeAttempt { ended: Instant::now(), patience, outcome }).outcome.clone()
    }
}

impl Task<'_> {
    pub fn progress(self, text: impl Into<String>) {
        (self.run.on_event)(Event::Progress { step: self.index, text: text.into() });
    }

    pub fn warn(self, text: impl Into<String>) {
        (self.run.on_event)(Event::Warning { step: self.index, text: text.into() });
    }

    pub fn kept(self, what: String) {
        (self.run.on_event)(Event::Kept { step: self.index, what });
    }
}
