//! Why a setting of eksctl's has no place in a spec, and what to do instead.

/// Top-level keys that set up the cluster itself.
const CLUSTER_FEATURES: &[(&[&str], &str)] = &[
    (&["git", "gitops"], "eksmith does not install Flux; run `flux bootstrap` after `eksmith apply`"),
    (&["outpost", "outpostARN"], "eksmith does not support Outposts; the result runs in the region"),
    (&["localZones"], "eksmith makes no subnets in Local Zones; use an existing network that has them"),
    (&["remoteNetworkConfig"], "eksmith does not support hybrid nodes"),
    (
        &["capabilities"],
        "eksmith does not manage EKS capabilities; add them with `aws eks create-capability`",
    ),
    (
        &["identityProviders"],
        "eksmith does not manage identity providers; use `aws eks associate-identity-provider-config`",
    ),
    (
        &[
            "controlPlaneScalingConfig",
            "kubeAPIServerConfig",
            "kubeControllerManagerConfig",
            "kubeSchedulerConfig",
        ],
        "the control plane keeps EKS's standard tier and settings",
    ),
    (
        &[
            "addonsConfig",
            "autoModeConfig",
            "karpenter",
            "upgradePolicy",
            "zonalShiftConfig",
            "deletionProtection",
        ],
        UNKNOWN,
    ),
];

const OTHERS: &[(&[&str], &str)] = &[
    (&["apiVersion", "kind"], "the file is read as a ClusterConfig of eksctl.io/v1alpha5"),
    (
        &["version"],
        "eksmith prepares AWS for Karpenter; install its chart with the values from `eksmith outputs`",
    ),
    (
        &["createServiceAccount"],
        "Pod Identity needs no annotation, so the Kubernetes object is left to the workload",
    ),
    (&["volumeName"], "`volume` is the one that holds images and pod data; others go in extraVolumes"),
    (&["autoAllocateIPv6", "ipv6Cidr", "ipv6Pool"], "a network has IPv6 only with `network.ipFamily: ipv6`"),
    (
        &["extraCIDRs", "extraIPv6CIDRs"],
        "add the rules to a group of your own, in controlPlane.securityGroups",
    ),
    (&["controlPlaneSubnetIDs"], "they need an existing network"),
    (&["instanceSelector"], "name the types in instanceTypes; `eksctl create cluster --dry-run` lists them"),
    (
        &["spotInstancePools"],
        "it goes with the lowest-price strategy, for which Auto Scaling's 2 pools apply",
    ),
    (&["capacityRebalance"], "a Spot group always replaces instances that are at risk ahead of time"),
    (&["classicLoadBalancerNames"], "only target groups can be attached, with targetGroups"),
    (&["asgMetricsCollection"], "turn it on with `aws autoscaling enable-metrics-collection`"),
    (&["asgSuspendProcesses"], "eksmith suspends Auto Scaling processes only while it replaces nodes"),
    (&["containerRuntime"], "nodes run containerd"),
    (&["releaseVersion"], "the newest image is pinned at first apply; `ami` names a particular one"),
    (&["disableIMDSv1"], "nodes always require IMDSv2"),
    (
        &["efaEnabled", "enclaveEnabled", "cpuCredits", "capacityReservation", "instanceMarketOptions"],
        "set it in a launch template of your own, and name that in launchTemplate",
    ),
    (&["targetRoleARN", "disableSessionTags"], "a service account gets one role, in the cluster's account"),
    (&["podExecutionRoleARN", "fargatePodExecutionRoleARN"], "eksmith makes the role of Fargate's pods"),
    (&["nodeRoleARN"], "eksmith makes the role of Auto Mode's nodes"),
    (
        &[
            "maxUnhealthyNodeThresholdCount",
            "maxUnhealthyNodeThresholdPercentage",
            "maxParallelNodesRepairedCount",
            "maxParallelNodesRepairedPercentage",
            "nodeRepairConfigOverrides",
        ],
        "node repair runs with EKS's own thresholds",
    ),
];

const UNKNOWN: &str = "eksmith has no such setting";

pub fn is_cluster_feature(key: &str) -> bool {
    CLUSTER_FEATURES.iter().any(|(keys, _)| keys.contains(&key))
}

pub fn reason(key: &str) -> &'static str {
    let mut all = CLUSTER_FEATURES.iter().chain(OTHERS);
    all.find(|(keys, _)| keys.contains(&key)).map_or(UNKNOWN, |(_, reason)| reason)
}
