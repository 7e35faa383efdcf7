//! Pod disruption budgets.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::{Deserialize, Serialize};

use crate::client::{Request, concurrently};
use crate::nodes::{NODES, NodeObject};
use crate::pods::Pod;
use crate::resource::{Object, with_query};
use crate::{Error, Kube};

pub(crate) const BUDGETS: &str = "/apis/policy/v1/poddisruptionbudgets";

/// A disruption budget that would hold up a drain until someone changes it or mends its pods.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct BlockingBudget {
    /// The budget's namespace.
    pub namespace: String,
    /// The budget's name.
    pub name: String,
    /// The instances that host the pods which it holds.
    pub instance_ids: Vec<String>,
}

pub(crate) type Budget = Object<BudgetSpec, BudgetStatus>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BudgetSpec {
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BudgetStatus {
    observed_generation: i64,
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
}

impl Budget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.metadata.namespace
            && self.selector().is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }

    /// The eviction API's own rule, for a pod that the budget covers.
    /// Kubernetes, pkg/registry/core/pod/storage/eviction.go.
    pub fn would_release(&self, pod: &Pod) -> bool {
        let BudgetStatus { disruptions_allowed, current_healthy, desired_healthy, .. } = self.status;
        let spares_unready = self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
            || (current_healthy >= desired_healthy && desired_healthy > 0);
        pod.is_pending()
            || (!pod.is_ready() && spares_unready)
            || (self.is_current() && disruptions_allowed > 0)
    }

    /// How many of its pods must stay Ready.
    pub fn floor(&self) -> usize {
        self.status.desired_healthy.try_into().unwrap_or_default()
    }

    fn is_current(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation
    }

    /// An empty selector takes in the whole namespace, and an absent one nothing.
    fn selector(&self) -> Option<Selector> {
        self.spec.selector.clone()?.try_into().ok()
    }
}

impl Kube {
    /// The budgets that allow no eviction as things stand. It takes one call when there are none.
    pub async fn blocking_budgets(&self) -> Result<Vec<BlockingBudget>, Error> {
        let mut budgets = self.list::<Budget>(Request::get(BUDGETS)).await?.items;
        budgets.retain(|b| b.is_current() && b.status.disruptions_allowed == 0 && b.selector().is_some());
        let hosts = concurrently(budgets.iter().map(|budget| self.nodes_held_by(budget))).await?;
        if hosts.iter().all(BTreeSet::is_empty) {
            return Ok(vec![]);
        }
        let nodes = self.list::<NodeObject>(Request::get(NODES)).await?.items;
        let instances: BTreeMap<_, _> =
            nodes.iter().filter_map(|node| Some((&node.metadata.name, node.instance_id()?))).collect();
        let blocking = budgets.into_iter().zip(hosts).filter(|(_, hosts)| !hosts.is_empty());
        Ok(blocking
            .map(|(budget, hosts)| BlockingBudget {
                namespace: budget.metadata.namespace,
                name: budget.metadata.name,
                instance_ids: hosts
                    .iter()
                    .filter_map(|host| instances.get(host))
                    .map(|id| id.to_string())
                    .collect(),
            })
            .collect())
    }

    async fn nodes_held_by(&self, budget: &Budget) -> Result<BTreeSet<String>, Error> {
        let path = format!("/api/v1/namespaces/{}/pods", budget.metadata.namespace);
        let path = with_query(&path, "labelSelector", &budget.selector().unwrap_or_default().to_string());
        let mut pods = self.list::<Pod>(Request::get(path)).await?.items;
        pods.retain(|pod| pod.must_leave() && !pod.is_terminating() && !budget.would_release(pod));
        Ok(pods.into_iter().map(|pod| pod.spec.node_name).collect())
    }
}
