//! What read-only calls find when a spec is held against an AWS account.

codes! {
    WRONG_ACCOUNT = Error "wrong-account",
        "The credentials belong to another account than `account` names.",
        "Choose the right credentials with --profile or AWS_PROFILE.";
    CHECK_SKIPPED = Skipped "check-skipped",
        "A check could not be made, most often for lack of a read permission.",
        "Nothing is blocked. With the permission, eksmith finds such faults before it creates anything.";
    CALLER_UNCERTAIN = Warning "caller-uncertain",
        "IAM would not give the full ARN of the role that is to become the cluster's first admin.",
        "Allow iam:GetRole, or list the role with its path in `access.admins`.";
    NOT_FOUND = Error "not-found",
        "The spec names something that does not exist in this account and region.",
        "Check the spelling, the region and the account, or create it first.";
    NO_LONGER_FOUND = Warning "no-longer-found",
        "The spec names something that does not exist, and this plan does not need it.",
        "Name another. Until then, what runs stays as it is, and an edit that needs it is refused.";
    NAME_TAKEN = Error "name-taken",
        "Something that the spec would create exists already, and is not this spec's.",
        "Choose another name, or delete the other one.";
    ATTACHED_MISMATCH = Error "attached-mismatch",
        "The attached cluster is not as the spec says, or is not ready for nodes.",
        "Make the spec agree with the cluster, or ask the cluster's owner.";

    WRONG_VPC = Error "wrong-vpc",
        "A subnet, security group or target group belongs to another VPC than the cluster.",
        "Name one in the cluster's VPC.";
    SUBNET_ZONES = Error "subnet-zones",
        "The subnets are not in the zones that EKS or the node group needs.",
        "Add subnets in the missing zones, or leave those zones out.";
    SUBNET_FULL = Error "subnet-full",
        "The subnets have too few free addresses for the control plane or the nodes.",
        "Free some addresses, or use other subnets.";
    SUBNET_NEARLY_FULL = Warning "subnet-nearly-full",
        "The subnets have room for the nodes, but hardly for their pods.",
        "Use larger subnets, or give pods their own with `network.podSubnets`.";
    SUBNET_UNFIT = Error "subnet-unfit",
        "A subnet lacks the addresses or the kind of route that its use demands.",
        "Change the subnet, or use another.";
    NO_ROUTE = Error "no-route",
        "Nodes could not reach AWS's APIs or the cluster from their subnet, and would never join.",
        "Add a default route through a NAT gateway, or the VPC endpoints that are missing.";
    ROUTE_DOUBTFUL = Warning "route-doubtful",
        "The way from a subnet to AWS's APIs may be closed.",
        "Make sure that the subnet reaches EC2, ECR and S3 on port 443.";
    VPC_DNS = Error "vpc-dns",
        "The VPC has DNS resolution or DNS host names switched off, and nodes need both.",
        "Switch on enableDnsSupport and enableDnsHostnames for the VPC.";
    SERVICE_RANGE_IN_VPC = Error "service-range-in-vpc",
        "The service range overlaps a range of the existing VPC.",
        "Choose another `network.serviceCidr`, or leave it out so that EKS picks one.";
    SECOND_CLUSTER_GROUP = Warning "second-cluster-security-group",
        "Two security groups of a node carry the cluster's tag, and load balancer controllers expect one.",
        "Remove the kubernetes.io/cluster tag from the extra group.";

    TYPE_NOT_OFFERED = Error "type-not-offered",
        "A zone of the node group offers none of its instance types.",
        "Narrow the group with `zones`, or add an instance type that the zone offers.";
    TYPE_UNUSED = Warning "type-unused",
        "One of several instance types is offered in none of the node group's zones.",
        "Take it off the list.";
    IMAGE_UNFIT = Error "image-unfit",
        "The image cannot boot on the group's instance types, OS or volume.",
        "Choose another image, or change the setting that conflicts with it.";
    LAUNCH_TEMPLATE_UNFIT = Error "launch-template-unfit",
        "The launch template sets what its node group forbids, or lacks what it needs.",
        "Make a new version of the template, and name that version.";

    ROLE_UNFIT = Error "role-unfit",
        "An existing role is in another account, has another path, or is not the one in the instance profile.",
        "Name the role by the ARN that IAM gives it.";
    ROLE_TRUST = Error "role-trust",
        "An existing role does not trust the service that must assume it.",
        "Add the service to the role's trust policy, or let eksmith make the role.";
    ROLE_POLICIES = Error "role-policies",
        "An existing role lacks a policy that its use demands.",
        "Attach the policy to the role, or let eksmith make the role.";
    ROLE_DOUBTFUL = Warning "role-doubtful",
        "An existing role may lack a permission or a trust that its use demands.",
        "Make sure that the role's own policies grant the same.";
    KEY_UNFIT = Error "key-unfit",
        "A KMS key is disabled, is being deleted, or is not a symmetric encryption key.",
        "Enable the key, or name another.";
    KEY_POLICY = Error "key-policy",
        "Auto Scaling may not use the volume's KMS key, so every instance would end just after launch.",
        "Let the role AWSServiceRoleForAutoScaling use the key and create grants, in the key's policy.";

    VERSION_NOT_OFFERED = Error "version-not-offered",
        "EKS does not offer the Kubernetes version in this region.",
        "Choose one of the versions that it offers.";
    VERSION_SURCHARGE = Warning "version-surcharge",
        "The Kubernetes version is in extended support, for which EKS charges extra.",
        "Choose a version in standard support.";
    SUPPORT_ENDED = Error "support-ended",
        "`support: standard` is asked for a version whose standard support has ended.",
        "Choose a newer version, or set `controlPlane.support` to `extended`.";
    ADDON_VERSION = Error "addon-version",
        "EKS does not offer the add-on's version for the cluster's Kubernetes version.",
        "Choose one that it offers, or leave `version` out for EKS's default.";
    ADDON_CONFIG = Error "addon-config",
        "An add-on's configuration does not fit the add-on's own schema.",
        "`aws eks describe-addon-configuration` prints the schema.";
    UNMANAGED_ABSENT = Warning "unmanaged-absent",
        "An add-on is `unmanaged` on a cluster that does not exist yet, so nothing installs it.",
        "Install it yourself, or leave `unmanaged` out of the first apply.";
    PACKAGE_MISSING = Error "package-missing",
        "The Lambda drainer's package was not found.",
        "Put eksmith-drainer.zip, from the release archive or from `cargo xtask dist`, beside the eksmith executable, or name it in `drainer.package`.";

    INSIGHT = Error "insight",
        "An EKS upgrade insight reports something that the next version breaks.",
        "Mend it and refresh the cluster's insights, or pass --force.";
    INSIGHT_WARNING = Warning "insight-warning",
        "An EKS upgrade insight has a warning, or an error that --force overrides.",
        "`aws eks describe-insight` has the details.";
    NODES_TOO_OLD = Error "nodes-too-old",
        "After the upgrade some kubelets would be more than three versions behind the control plane.",
        "Upgrade or replace those nodes first, or upgrade the cluster less far.";
    GROUP_LAGS = Warning "group-lags",
        "A managed node group made elsewhere is behind the control plane, and EKS may refuse the upgrade.",
        "Have its owner upgrade it first.";
    KUBERNETES_CLOSED = Error "kubernetes-closed",
        "A step needs the Kubernetes API, which is out of reach or closed to the caller.",
        "Run eksmith from a network that reaches the cluster's endpoint, as a principal that is an admin.";
    BUDGET_BLOCKS = Warning "budget-blocks",
        "A disruption budget allows no eviction on nodes that are to be drained.",
        "Add replicas, mend the unready pods or relax the budget, or the drain will time out.";
    OTHER_AUTOSCALER = Error "other-autoscaler",
        "Another node autoscaler runs in the cluster, and two would work against each other.",
        "Remove it first, or leave `autoscaler` out and set `autoscale: true` on the groups that it may size.";
    KARPENTER_IN_USE = Error "karpenter-in-use",
        "The plan deletes Karpenter's roles, which would cut off the nodes that it has launched.",
        "Delete its NodePools, wait until their nodes have gone, and uninstall its chart.";
    BLOCKS_DELETION = Error "blocks-deletion",
        "The cluster has a managed node group or Fargate profile made elsewhere, so EKS will not delete it.",
        "Have its owner remove it first. For an attached spec, run `eksmith destroy` with that file.";
}
