//! Pods that must spread evenly over nodes or zones.
//!
//! The scheduler counts a cordoned node as a place that has too few of them, and so puts none anywhere else until that
//! node has gone. It passes over a node that lacks the label, though (Kubernetes docs, "Pod Topology Spread
//! Constraints", implicit conventions). Taking the label off shows whether the pods fit before the node is given up.

use std::collections::BTreeSet;

use tokio::time::Instant;

use super::Mover;
use crate::pods::is_zone_label;
use crate::{AwaitedPod, Error};

const HOSTNAME: &str = "kubernetes.io/hostname";

/// Any other label may be what keeps a DaemonSet on the node. A new node in the zone is better than giving up the zone.
fn may_hide(label: &str, can_add_nodes: bool) -> bool {
    label == HOSTNAME || (is_zone_label(label) && !can_add_nodes)
}

impl Mover {
    /// Keeps the leaving nodes from counting in the spread of any of the `awaited` pods that is Pending for it. While
    /// the caller can add nodes, only those of the batch do not count, so that the pods stay spread out.
    pub(super) async fn step_out_of_the_spread(&mut self, awaited: Vec<&AwaitedPod>) -> Result<(), Error> {
        let unspread = awaited.into_iter().filter(|pod| pod.trouble.is_for_its_spread());
        let labels =
            unspread.filter_map(|awaited| self.pods.get(&awaited.pod)).flat_map(|pod| pod.spread_labels());
        let labels =
            labels.filter(|label| may_hide(label, self.can_add_nodes) && !self.hidden.contains(*label));
        let labels: BTreeSet<String> = labels.map(Into::into).collect();
        if labels.is_empty() {
            return Ok(());
        }
        let mut nodes = self.kube.nodes_of(&self.leaving).await?;
        nodes.retain(|node| !self.can_add_nodes || self.nodes.contains(&node.metadata.name));
        self.kube.hide_labels(&nodes, &labels).await?;
        self.hidden.extend(labels);
        self.last_hope = Some(Instant::now());
        Ok(())
    }
}
