//! The course of one drain.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::time::{Instant, sleep_until};

use super::evictions::{Answer, Evictions};
use super::view::{TargetNodes, Workloads};
use super::{DrainEvent, DrainOptions, DrainReport, Mover, Targets};
use crate::marks::our_cordon;
use crate::nodes::cordon;
use crate::pods::Pod;
use crate::{Error, Kube, RemainingPod, StayReason};

/// Pods deleted by force get their grace period to stop, up to this many seconds.
const LONGEST_FORCED_GRACE: i64 = 300;
/// Keeps the deadline within what a clock can hold.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(365 * 24);

pub(super) struct Drain<'a> {
    kube: &'a Kube,
    options: DrainOptions,
    on_event: &'a mut (dyn FnMut(DrainEvent) + Send),
    deadline: Instant,
    forcing: bool,
    evictions: Evictions<'a>,
    cordoned: BTreeSet<String>,
    drained: BTreeSet<String>,
    /// The uids of the pods that were on a node when it was cordoned.
    residents: BTreeSet<String>,
    report: DrainReport,
    /// Present if the pods must run again elsewhere.
    mover: Option<&'a mut Mover>,
}

enum Pass {
    /// Nothing more is to be done.
    Last,
    /// The nodes look empty, or there are new ones.
    LookAgain,
}

impl<'a> Drain<'a> {
    pub fn new(
        kube: &'a Kube,
        options: DrainOptions,
        on_event: &'a mut (dyn FnMut(DrainEvent) + Send),
    ) -> Self {
        Self {
            kube,
            options,
            on_event,
            deadline: Instant::now() + options.timeout.min(LONGEST_TIMEOUT),
            forcing: false,
            evictions: Evictions::new(kube),
            cordoned: BTreeSet::new(),
            drained: BTreeSet::new(),
            residents: BTreeSet::new(),
            report: DrainReport::default(),
            mover: None,
        }
    }

    pub fn moving_with(self, mover: &'a mut Mover) -> Self {
        Self { mover: Some(mover), ..self }
    }

    /// A watch may lag, so the drain ends only when a fresh listing finds nothing to do.
    pub async fn run(mut self, targets: &Targets) -> Result<DrainReport, Error> {
        while let Pass::LookAgain = self.pass(targets).await? {}
        self.report.nodes = self.cordoned.into_iter().collect();
        self.report.evicted.sort();
        self.report.deleted.sort();
        Ok(self.report)
    }

    async fn pass(&mut self, targets: &Targets) -> Result<Pass, Error> {
        let mut nodes = TargetNodes::open(self.kube, targets).await?;
        let names = self.cordon(&nodes).await?;
        let mut workloads = Workloads::open(self.kube, &names).await?;
        let newcomers = workloads.pods.iter().filter(|pod| !self.cordoned.contains(&pod.spec.node_name));
        self.residents.extend(newcomers.map(|pod| pod.metadata.uid.clone()));
        self.cordoned.extend(names);

        let mut once_empty = Pass::Last;
        loop {
            if nodes.by_name().keys().any(|name| !self.cordoned.contains(*name)) {
                return Ok(Pass::LookAgain);
            }
            let pods = self.pods_to_go(&nodes, &workloads);
            self.announce_drained(&pods);
            if pods.is_empty() && self.evictions.is_idle() {
                return Ok(once_empty);
            }
            once_empty = Pass::LookAgain;
            self.refuse_losses(&pods)?;
            let time_is_up = Instant::now() >= self.deadline;
            if let Some(mover) = self.mover.as_mut().filter(|_| !self.forcing) {
                let mut blocked = pods.clone();
                blocked.retain(|pod| matches!(self.evictions.why_it_stays(pod), StayReason::Budgets(_)));
                mover.check_drain(&blocked, time_is_up, self.on_event).await?;
            }
            if time_is_up {
                if self.forcing || pods.is_empty() {
                    return Ok(Pass::Last);
                }
                self.time_is_up(&pods)?;
            }
            let pods = match &mut self.mover {
                Some(mover) => mover.admit(&pods, self.forcing, self.on_event),
                None => pods,
            };
            let next_due = self.evictions.start(&pods, &workloads.budgets, self.forcing);
            tokio::select! {
                biased;
                Some(answer) = self.evictions.next_answer() => self.settle(answer)?,
                change = nodes.changed() => change?,
                change = workloads.budgets.changed() => change?,
                change = workloads.pods.changed() => change?,
                Some(change) = OptionFuture::from(self.mover.as_mut().map(|mover| mover.changed())) => change?,
                () = sleep_until(next_due.min(self.deadline)) => {}
            }
            // A turn of this loop looks at every pod, so it should not be spent on one answer of many.
            while let Some(answer) = self.evictions.next_answer().now_or_never().flatten() {
                self.settle(answer)?;
            }
        }
    }

    /// Returns the names of all targets.
    async fn cordon(&mut self, nodes: &TargetNodes<'_>) -> Result<Vec<String>, Error> {
        let nodes = nodes.by_name();
        let open = nodes.values().filter(|node| !node.spec.unschedulable);
        let patch = if self.mover.is_some() { our_cordon() } else { cordon(true) };
        let patches = open.map(|node| (node.metadata.name.clone(), patch.clone())).collect();
        for node in self.kube.patch_nodes(patches).await? {
            (self.on_event)(DrainEvent::Cordoned { node });
        }
        Ok(nodes.into_keys().map(Into::into).collect())
    }

    fn pods_to_go<'w>(&self, nodes: &TargetNodes<'_>, workloads: &'w Workloads) -> Vec<&'w Pod> {
        let nodes = nodes.by_name();
        let has_to_go = |pod: &&Pod| {
            let Some(node) = nodes.get(pod.spec.node_name.as_str()) else { return false };
            // The kubelet of a node that is not Ready would never confirm that a pod has stopped.
            let is_written_off = pod.is_terminating() && !node.is_ready();
            let would_return = pod.ignores_cordons() && !self.residents.contains(&pod.metadata.uid);
            pod.must_leave() && !is_written_off && !would_return
        };
        workloads.pods.iter().filter(has_to_go).collect()
    }

    fn announce_drained(&mut self, pods: &[&Pod]) {
        let busy: BTreeSet<_> =
            pods.iter().map(|pod| pod.spec.node_name.as_str()).chain(self.evictions.nodes()).collect();
        for node in &self.cordoned {
            if !busy.contains(node.as_str()) && self.drained.insert(node.clone()) {
                (self.on_event)(DrainEvent::NodeDrained { node: node.clone() });
            }
        }
    }

    fn refuse_losses(&self, pods: &[&Pod]) -> Result<(), Error> {
        let DrainOptions { force, evict_unowned, keep_empty_dirs, timeout: _ } = self.options;
        let loss = |pod: &&Pod| {
            if force || pod.is_terminating() {
                None
            } else if pod.controller().is_none() && !evict_unowned {
                Some(remaining(pod, StayReason::Unowned))
            } else {
                (keep_empty_dirs && pod.has_empty_dir()).then(|| remaining(pod, StayReason::EmptyDir))
            }
        };
        let pods: Vec<_> = pods.iter().filter_map(loss).collect();
        if pods.is_empty() { Ok(()) } else { Err(Error::WouldLosePods { pods }) }
    }

    fn time_is_up(&mut self, pods: &[&Pod]) -> Result<(), Error> {
        if !self.options.force {
            let why = |pod| match &self.mover {
                Some(mover) if mover.holds_back(pod) => StayReason::LastReady,
                _ => self.evictions.why_it_stays(pod),
            };
            let mut pods: Vec<_> = pods.iter().map(|pod| remaining(pod, why(pod))).collect();
            pods.sort_by_key(|remaining| remaining.why == StayReason::Stopping);
            return Err(Error::DrainTimedOut { waited: self.options.timeout, pods });
        }
        let grace =
            pods.iter().map(|pod| pod.spec.termination_grace_period_seconds).max().unwrap_or_default();
        self.deadline =
            Instant::now() + Duration::from_secs(grace.clamp(10, LONGEST_FORCED_GRACE).unsigned_abs());
        self.forcing = true;
        Ok(())
    }

    fn settle(&mut self, answer: Answer) -> Result<(), Error> {
        let Some(event) = self.evictions.settle(answer)? else { return Ok(()) };
        match &event {
            DrainEvent::Evicted { pod, .. } => self.report.evicted.push(pod.clone()),
            DrainEvent::Deleted { pod, .. } => self.report.deleted.push(pod.clone()),
            _ => {}
        }
        (self.on_event)(event);
        Ok(())
    }
}

pub(super) fn remaining(pod: &Pod, why: StayReason) -> RemainingPod {
    RemainingPod { pod: pod.metadata.qualified_name(), node: pod.spec.node_name.clone(), why }
}
