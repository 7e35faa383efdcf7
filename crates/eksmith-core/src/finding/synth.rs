//! What would not fit in a template, or would not come out of CloudFormation as it was written.

codes! {
    TEMPLATE_TOO_LARGE = Error "template-too-large",
        "A stack's template is over CloudFormation's limit of 51,200 bytes.",
        "Use fewer or shorter tags, or move long inline policies into managed ones.";
    TOO_MANY_TAGS = Error "too-many-tags",
        "The tags written, with those that eksmith and AWS add, are over AWS's limit of 50 for a resource.",
        "Remove some tags. In a group that autoscales, each label and taint takes a tag too.";
    AUTOSCALER_TAG_TOO_LONG = Error "autoscaler-tag-too-long",
        "A label or taint of a group that autoscales has a key too long for the tag that describes it.",
        "Shorten the key, or set `autoscale: false`.";
    RESOLVED_BY_CLOUDFORMATION = Error "resolved-by-cloudformation",
        "CloudFormation would read this text as a reference or a function, and has no way to quote it.",
        "Write it another way.";
    RANGE_TOO_SMALL = Error "range-too-small",
        "The address range cannot be cut into the subnets of a new network.",
        "Use a larger range, or fewer zones.";
    CNI_CONFIG_CONFLICT = Error "cni-config-conflict",
        "The VPC CNI's configuration contradicts what another setting needs of it.",
        "Remove the key from `addons.vpc-cni.config`; eksmith sets it.";
    ENTRIES_DO_NOT_MERGE = Error "entries-do-not-merge",
        "EKS keeps one access entry for each principal, and what the spec grants this one does not fit in one.",
        "Give the principal one username and at most 20 policies.";
    UPDATE_POLICY_LIMIT = Error "update-policy-limit",
        "CloudFormation's rolling update policy cannot express this setting.",
        "Change the value, or use `strategy: rolling`.";
    NO_FARGATE_IN_PARTITION = Error "no-fargate-in-partition",
        "GovCloud has no Fargate for EKS.",
        "Use a node group or Auto Mode.";
    DRAINER_WITHOUT_SUBNETS = Error "drainer-without-subnets",
        "The drainer's function must run inside the VPC, and there are no private subnets for it.",
        "List `network.privateSubnets`, or use `drainer: handler`.";
}
