//! The order in which parts go, and what a destroy clears away between them.

use crate::cfn::Kind;
use crate::steps::Action;

/// How the stacks of one kind go.
pub struct Removal {
    pub kind: Kind,
    /// The kinds that use it, and so go first.
    pub users: &'static [Kind],
    /// What a destroy does once they and the nodes are gone.
    pub then: Option<Sweep>,
}

/// Steps that clear away what the cluster made outside any stack. A network interface that the VPC CNI has
/// leaked keeps its security group and subnet from being deleted (eksctl-io/eksctl#1849).
pub struct Sweep {
    /// In order.
    pub steps: &'static [(&'static str, Action)],
    /// What waits for this kind to be gone also waits for the steps.
    pub completes: Kind,
}

/// The part under which a destroy shows its sweeps, and what it says of them.
pub const SWEEPER: (Kind, &str) =
    (Kind::Cluster, "with its load balancers and Karpenter's nodes; volumes stay");
/// Comes before all else, while the load balancers' controllers still have nodes to run on. Left behind, they
/// keep the VPC from being deleted.
pub const FIRST_SWEEP: &[(&str, Action)] =
    &[("remove the cluster's load balancers", Action::SweepLoadBalancers)];
/// The kind that is gone before any in [`REMOVALS`] that it uses.
pub const NODES: Kind = Kind::Group;

const fn after(kind: Kind, users: &'static [Kind]) -> Removal {
    Removal { kind, users, then: None }
}

/// Every kind but groups, in an order fit for deletion. EKS deletes no cluster that has managed groups or
/// Fargate profiles, and leaves its load balancers behind. EKS API Reference, "DeleteCluster".
pub const REMOVALS: [Removal; 15] = [
    Removal {
        kind: Kind::Fargate,
        users: &[Kind::Fargate],
        // With the groups and Fargate gone, so is the controller that would launch more.
        then: Some(Sweep {
            steps: &[
                ("end Karpenter's nodes", Action::SweepKarpenter),
                ("remove leaked network interfaces", Action::SweepNetwork { security_groups: false }),
            ],
            completes: NODES,
        }),
    },
    after(Kind::Addon, &[]),
    after(Kind::ServiceAccount, &[]),
    after(Kind::Access, &[]),
    after(Kind::Drainer, &[NODES]),
    after(Kind::Autoscaler, &[NODES]),
    after(Kind::NodeAccess, &[NODES]),
    after(Kind::FargateRole, &[Kind::Fargate]),
    after(Kind::Packages, &[Kind::Drainer]),
    after(Kind::Oidc, &[Kind::ServiceAccount]),
    after(Kind::Egress, &[NODES, Kind::Fargate, Kind::Drainer]),
    Removal {
        kind: Kind::Cluster,
        users: &[
            NODES,
            Kind::Fargate,
            Kind::Addon,
            Kind::ServiceAccount,
            Kind::Access,
            Kind::Drainer,
            Kind::Autoscaler,
            Kind::NodeAccess,
        ],
        // Roles and the network wait for this, so that a run which is cut off before it finds work left.
        then: Some(Sweep {
            steps: &[
                ("remove leaked security groups", Action::SweepNetwork { security_groups: true }),
                ("list what is kept", Action::ListKept),
            ],
            completes: Kind::Cluster,
        }),
    },
    after(Kind::NodeRole, &[NODES, Kind::NodeAccess, Kind::Cluster]),
    after(Kind::Logs, &[Kind::Cluster]),
    after(Kind::Network, &[Kind::Cluster, Kind::Egress]),
];
