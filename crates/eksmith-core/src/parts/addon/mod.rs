//! EKS add-ons.

pub mod agent;
mod check_account;
pub mod check_spec;
pub mod cni;
pub mod release;
pub mod template;

use super::addon::template::before_nodes;
use super::{Homes, Lifecycle, Phase};
use crate::cfn::{Kind, Part};
use crate::finding::KeyPath;
use crate::model::{Cluster, GroupKind, Taint, TaintEffect};

pub const LIFECYCLE: Lifecycle = Lifecycle {
    source: |name| KeyPath::of("addons").name(name),
    is_unmanaged: |cluster, name| cluster.unmanaged_addons.contains(name),
    ..Lifecycle::ORDINARY
};

/// When an add-on is made, and where its pods can run.
pub fn phase(cluster: &Cluster, name: &str) -> Phase {
    if before_nodes(name) {
        return Phase::BeforeNodes;
    }
    let config = cluster.addons.get(name).map(|addon| &addon.config);
    let tolerant = serde_json::json!(config).to_string().contains("\"tolerations\"");
    let repels =
        |taint: &Taint| taint.effect != TaintEffect::PreferNoSchedule && taint.key != "CriticalAddonsOnly";
    let mut groups = Vec::from_iter(&cluster.node_groups);
    groups.retain(|(_, group)| !group.os.is_windows() && (tolerant || !group.taints.iter().any(repels)));
    groups.sort_by_key(|(_, group)| group.kind != GroupKind::Managed);
    let on_fargate = cluster
        .fargate_selectors()
        .any(|selector| selector.namespace == "kube-system" || selector.namespace.contains('*'));
    Phase::AfterNodes(Homes {
        groups: groups.into_iter().map(|(key, _)| Part::named(Kind::Group, key)).collect(),
        serverless: (on_fargate || cluster.auto_mode.is_some()).then_some(&[
            Kind::Cluster,
            Kind::Egress,
            Kind::Fargate,
        ]),
    })
}
