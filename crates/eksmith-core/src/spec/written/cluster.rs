//! The top of a spec, and its sections about the cluster.

use ipnet::{IpNet, Ipv4Net};

use super::prelude::*;
use super::{Access, NodeGroup, RoleDefinition, ServiceAccount};
use crate::model::{
    IpFamily, Nat, NodeSecurityGroup, Pairs, ResolveConflicts, Support, Tree, Version, Word, Zones, words,
};

section! {
    /// One EKS cluster, or one team's share of a cluster.
    Spec {
        /// The cluster's name: letters, digits, `-` and `_`. Required.
        "name" name: String,
        /// The AWS region, which also decides the partition. Required.
        "region" region: String,
        /// The Kubernetes version. Required, except with `attach`, where it must match the cluster's.
        "version" version: Version,
        /// A guard: credentials of any other account are refused.
        "account" account: String,
        /// The cluster exists and is someone else's. The spec then has no `network`, `controlPlane`,
        /// `access`, `addons`, `fargateProfiles` or `autoMode`.
        "attach" attach: Attach,
        /// Tags on everything that takes them, instances and volumes included.
        "tags" tags: Pairs,
        /// A new VPC, or an existing one.
        "network" network: Network,
        /// The API endpoint, logs, encryption and the cluster's own role.
        "controlPlane" control_plane: ControlPlane,
        /// Who may use the Kubernetes API.
        "access" access: Access,
        /// EKS add-ons. `vpc-cni`, `kube-proxy` and `coredns` are there unless set to `false`, and so is
        /// `eks-pod-identity-agent` when a role needs it. Auto Mode alone needs none, and Fargate only `coredns`.
        /// `unmanaged` hands an add-on over: eksmith stops managing it, and leaves it running.
        "addons" addons: Named<Either<AddonWord, Addon>>,
        /// Node roles that several groups share.
        "roles" roles: Named<RoleDefinition>,
        /// IAM roles for pods, by `namespace/name` of their service account.
        "serviceAccounts" service_accounts: Named<ServiceAccount>,
        /// Makes the IAM OIDC provider. Default: whether a service account uses `irsa`.
        "oidc" oidc: bool,
        /// Installs the Cluster Autoscaler, or makes the roles and queue that Karpenter needs. Default: `none`.
        "autoscaler" autoscaler: Either<AutoscalerKind, Autoscaler>,
        /// What drains a self-managed node before Auto Scaling ends it: AWS's node termination handler in
        /// the cluster, or a Lambda function outside it. Default: `handler`.
        "drainer" drainer: Either<DrainerKind, Drainer>,
        /// Which pods run on Fargate.
        "fargateProfiles" fargate_profiles: Named<FargateProfile>,
        /// EKS Auto Mode, alone or beside node groups. Default: `false`.
        "autoMode" auto_mode: Either<bool, AutoMode>,
        /// Settings merged under every node group.
        "defaults" defaults: NodeGroup,
        /// The node groups. A name with nothing after it takes all defaults.
        "nodeGroups" node_groups: Named<NodeGroup>,
    }

    /// A share of a cluster that was made elsewhere.
    Attach {
        /// Labels this spec's share. Only what carries the label is ever changed or deleted. Required.
        "owner" owner: String,
    }

    /// The VPC, and how pods and services are addressed.
    Network {
        /// The range of a new VPC. Default: `10.0.0.0/16`.
        "cidr" cidr: Ipv4Net,
        /// How many zones a new VPC spans, or their names: two or more. Default: 3.
        "zones" zones: Zones,
        /// The NAT gateways of a new VPC. Default: `single`.
        "nat" nat: Nat,
        /// The endpoints of a new VPC, by service, such as `ecr.api`. `required` stands for all that this
        /// spec's nodes need when they have no route to the internet.
        "endpoints" endpoints: Vec<String>,
        /// The family of pod and service addresses. Default: `ipv4`.
        "ipFamily" ip_family: IpFamily,
        /// The range of Kubernetes services. Default: `172.20.0.0/16`, or another where the VPC overlaps
        /// that. In an existing VPC, EKS chooses.
        "serviceCidr" service_cidr: Ipv4Net,
        /// A further range of a new VPC, from which pods take their addresses (custom networking).
        "podCidr" pod_cidr: Ipv4Net,
        /// Gives nodes addresses in blocks of 16, so that more pods fit. Default: `false`.
        "prefixDelegation" prefix_delegation: bool,
        /// `cluster`: nodes use the security group that EKS makes. `separate`: the control plane and the
        /// nodes each get one, open to each other on the needed ports only. Default: `cluster`.
        "nodeSecurityGroup" node_security_group: NodeSecurityGroup,
        /// The id of an existing VPC, in place of `cidr`, `zones`, `nat`, `endpoints` and `podCidr`.
        /// Default: that of the subnets, if any are listed. Required with them for `nodeSecurityGroup: separate`.
        "vpc" vpc: String,
        /// The ids of an existing VPC's private subnets.
        "privateSubnets" private_subnets: Vec<String>,
        /// The ids of an existing VPC's public subnets.
        "publicSubnets" public_subnets: Vec<String>,
        /// The ids of existing subnets from which pods take their addresses, one in each zone.
        "podSubnets" pod_subnets: Vec<String>,
    }

    /// The Kubernetes control plane.
    ControlPlane {
        /// From where the API can be reached.
        "endpoint" endpoint: Endpoint,
        /// The logs to send to CloudWatch. Default: none.
        "logs" logs: Vec<LogType>,
        /// How long CloudWatch keeps them. Default: 90.
        "logRetentionDays" log_retention_days: u32,
        /// The ARN of a KMS key for Kubernetes secrets. Fixed at creation.
        "secretsKey" secrets_key: String,
        /// The ARN of an existing cluster role, or additions to the one that is made. Fixed at creation.
        "role" role: Either<String, RoleDefinition>,
        /// Further security groups on the control plane's network interfaces.
        "securityGroups" security_groups: Vec<String>,
        /// The subnets of an existing VPC that hold those interfaces. Default: the network's own.
        "subnets" subnets: Vec<String>,
        /// EKS refuses to delete the cluster. Default: `false`.
        "deletionProtection" deletion_protection: bool,
        /// When standard support ends, `standard` lets EKS upgrade the cluster, and `extended` keeps the
        /// version at a surcharge. Default: `extended`.
        "support" support: Support,
        /// Lets AWS shift traffic away from an impaired zone. Default: `false`.
        "zonalShift" zonal_shift: bool,
    }

    /// The Kubernetes API's endpoint.
    Endpoint {
        /// It can be reached from the internet. Default: `true`.
        "public" public: bool,
        /// It can be reached from inside the VPC. Default: `true`.
        "private" private: bool,
        /// Who may reach it from the internet. Default: `0.0.0.0/0`.
        "publicCidrs" public_cidrs: Vec<IpNet>,
    }

    /// One EKS add-on.
    Addon {
        /// A version such as `v1.50.0-eksbuild.1`, or `latest`. Default: EKS's choice for the cluster's
        /// version. Either is pinned at the first apply.
        "version" version: String,
        /// The add-on's configuration values.
        "config" config: Tree,
        /// What happens to fields that were changed in the cluster. Default: `preserve`.
        "resolveConflicts" resolve_conflicts: ResolveConflicts,
        /// The role that its pods get by Pod Identity: an ARN, additions to the role that a well-known
        /// add-on gets anyway, or `false` for none.
        "role" role: Either<String, RoleDefinition>,
        /// The service account that gets the role. Default: that of a well-known add-on.
        "serviceAccount" service_account: String,
        /// Tags on the add-on and its role, over the top-level ones.
        "tags" tags: Pairs,
    }

    /// An autoscaler with options.
    Autoscaler {
        /// Which autoscaler. Required.
        "kind" kind: AutoscalerKind,
        /// The Cluster Autoscaler's image. Default: the release for the cluster's version.
        "image" image: String,
        /// Further flags for the Cluster Autoscaler.
        "args" args: Vec<String>,
    }

    /// A drainer with options.
    Drainer {
        /// Which drainer. Default: `handler`.
        "kind" kind: DrainerKind,
        /// The handler's image. Default: AWS's release.
        "image" image: String,
        /// The path of the Lambda function's zip file. Default: the one that comes with eksmith.
        "package" package: RelativePath,
    }

    /// One Fargate profile.
    FargateProfile {
        /// A pod that fits any of these runs on Fargate. Required.
        "selectors" selectors: Vec<FargateSelector>,
        /// The ids of private subnets. Default: the network's own.
        "subnets" subnets: Vec<String>,
        /// Tags on the profile, over the top-level ones.
        "tags" tags: Pairs,
    }

    /// Which pods a Fargate profile takes.
    FargateSelector {
        /// The pods' namespace, in which `*` and `?` are wildcards. Required.
        "namespace" namespace: String,
        /// Labels that the pods must all have.
        "labels" labels: Pairs,
    }

    /// Auto Mode with options.
    AutoMode {
        /// The built-in node pools. Default: both. EKS gives the node role its access entry with the first of them.
        "nodePools" node_pools: Vec<NodePool>,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum AutoscalerKind {
    None,
    ClusterAutoscaler,
    Karpenter,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DrainerKind {
    Handler,
    Lambda,
    None,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LogType {
    Api,
    Audit,
    Authenticator,
    ControllerManager,
    Scheduler,
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NodePool {
    GeneralPurpose,
    System,
}

/// What an add-on can be set to, beside `false` and its settings.
#[derive(Clone, Copy, PartialEq)]
pub enum AddonWord {
    Unmanaged,
}

words! {
    AddonWord { Unmanaged = "unmanaged" }
    AutoscalerKind { None = "none", ClusterAutoscaler = "clusterAutoscaler", Karpenter = "karpenter" }
    DrainerKind { Handler = "handler", Lambda = "lambda", None = "none" }
    LogType {
        Api = "api", Audit = "audit", Authenticator = "authenticator",
        ControllerManager = "controllerManager", Scheduler = "scheduler", All = "all",
    }
    NodePool { GeneralPurpose = "general-purpose", System = "system" }
}

impl LogType {
    /// The types that it stands for, as EKS spells them.
    pub fn spelt_out(self) -> impl Iterator<Item = String> {
        let meant = move |kind| kind != Self::All && (self == Self::All || self == kind);
        Self::words().into_iter().filter(move |(_, kind)| meant(*kind)).map(|(word, _)| word.into())
    }
}
