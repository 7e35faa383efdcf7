//! The part of the cluster that a drain looks at.

use std::collections::{BTreeMap, BTreeSet};

use super::Targets;
use crate::budgets::{BUDGETS, Budget};
use crate::nodes::{NODES, NodeObject};
use crate::pods::Pod;
use crate::resource::with_query;
use crate::watch::Watch;
use crate::{Error, Kube};

pub(super) const PODS: &str = "/api/v1/pods";
/// A watch per node spares us the rest of the cluster's pods, but takes a connection each.
const MOST_POD_WATCHES: usize = 24;

pub(super) struct TargetNodes<'a> {
    instance_ids: BTreeSet<&'a str>,
    /// The server cannot select nodes by instance.
    all: Watch<NodeObject>,
    labelled: Watch<NodeObject>,
}

impl<'a> TargetNodes<'a> {
    pub async fn open(kube: &Kube, targets: &'a Targets) -> Result<Self, Error> {
        let all = (!targets.instance_ids.is_empty()).then(|| NODES.into());
        let labelled = targets.selector.as_ref().map(|selector| with_query(NODES, "labelSelector", selector));
        let (all, labelled) = tokio::try_join!(Watch::open(kube, all), Watch::open(kube, labelled))?;
        Ok(Self { instance_ids: targets.instance_ids.iter().map(String::as_str).collect(), all, labelled })
    }

    pub fn by_name(&self) -> BTreeMap<&str, &NodeObject> {
        let nodes =
            self.all.iter().filter(|node| node.is_among(&self.instance_ids)).chain(self.labelled.iter());
        nodes.map(|node| (node.metadata.name.as_str(), node)).collect()
    }

    pub async fn changed(&mut self) -> Result<(), Error> {
        tokio::select! {
            change = self.all.changed() => change,
            change = self.labelled.changed() => change,
        }
    }
}

pub(super) struct Workloads {
    /// It may hold the pods of other nodes too.
    pub pods: Watch<Pod>,
    pub budgets: Watch<Budget>,
}

impl Workloads {
    pub async fn open(kube: &Kube, nodes: &[String]) -> Result<Self, Error> {
        let pods = if nodes.len() <= MOST_POD_WATCHES {
            nodes
                .iter()
                .map(|node| with_query(PODS, "fieldSelector", &format!("spec.nodeName={node}")))
                .collect()
        } else {
            vec![PODS.into()]
        };
        let budgets = (!nodes.is_empty()).then(|| BUDGETS.into());
        let (pods, budgets) = tokio::try_join!(Watch::open(kube, pods), Watch::open(kube, budgets))?;
        Ok(Self { pods, budgets })
    }
}
