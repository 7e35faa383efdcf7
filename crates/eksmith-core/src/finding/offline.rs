//! What is wrong with a spec whatever the account holds.

codes! {
    INVALID_NAME = Error "invalid-name",
        "AWS or Kubernetes does not take a name of this length or with these characters.",
        "Choose another name.";
    INVALID_ID = Error "invalid-id",
        "The value is not an id or ARN of the kind that the key takes.",
        "Copy it whole from the console or the AWS CLI.";
    OUT_OF_PLACE = Error "out-of-place",
        "An ARN or zone belongs to another partition, region or account than the cluster.",
        "Use one from the cluster's own.";
    OUT_OF_RANGE = Error "out-of-range",
        "A number, or the length of a list, is outside what AWS takes.",
        "Choose a value within the limit.";
    OVER_QUOTA = Warning "over-quota",
        "The spec needs more than AWS's default quota.",
        "Check in Service Quotas that the account's has been raised.";
    NEWER_THAN_KNOWN = Warning "newer-than-known",
        "This release of eksmith does not know the version, region, instance type or volume type.",
        "If it is no slip, go on: AWS has the last word.";
    VERSION_ENDED = Error "version-ended",
        "EKS no longer runs the Kubernetes version.",
        "Choose a version that is still supported.";
    VERSION_SKEW = Error "version-skew",
        "Nodes may not be newer than the control plane, nor more than three versions behind it.",
        "Remove the version, so that it follows the cluster's.";
    INVALID_TAG = Error "invalid-tag",
        "AWS does not take the tag, or it is one that AWS or eksmith keeps for itself.",
        "Use letters, digits, spaces and `_ . : / = + - @`: up to 128 in a key, and 256 in a value.";
    INVALID_LABEL = Error "invalid-label",
        "Kubernetes or EKS does not take the key or value of a label or taint.",
        "Use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end. Nothing is interpolated.";
    RESERVED_LABEL = Error "reserved-label",
        "The label is in a domain that a kubelet or a managed group may not set, so the nodes would not join.",
        "Use a domain of your own, or one under `node.kubernetes.io/`.";
    SIZE_ORDER = Error "size-order",
        "The group's sizes contradict each other.",
        "Keep `min` at most `desired`, and `desired` at most `max`.";
    MIXED_HARDWARE = Error "mixed-hardware",
        "A group has one image, and no image runs on all of its instance types.",
        "Split it into one group for each kind.";
    UNEQUAL_TYPES = Warning "unequal-types",
        "The Cluster Autoscaler takes every node of a group to be like its first instance type.",
        "Choose types with the same vCPUs, memory and accelerators, or split the group.";
    NO_SUCH_IMAGE = Error "no-such-image",
        "EKS has no image for this OS, variant, architecture and version.",
        "Change one of them, or give your own `ami`.";
    INVALID_VOLUME = Error "invalid-volume",
        "EBS does not make a volume of this type, size and performance, or cannot attach it there.",
        "Change the value, or the volume's `type`.";
    INCOMPATIBLE = Error "incompatible",
        "Two settings that each work alone do not work together.",
        "Drop one of the two.";
    INVALID_RANGE = Error "invalid-range",
        "AWS does not take the address range for this use.",
        "Choose another range.";
    RANGES_OVERLAP = Error "ranges-overlap",
        "Two of the VPC, pod and service ranges share addresses.",
        "Choose ranges that do not overlap.";
    MISSING_SUBNETS = Error "missing-subnets",
        "The network has too few zones or subnets, or none of the kind that is asked for.",
        "Add them to `network`, or ask for those that it has.";
    NO_ROOM_FOR_NODES = Error "no-room-for-nodes",
        "The subnets of the new VPC have fewer addresses than the groups start with nodes.",
        "Give `network.cidr` a shorter prefix, or use private subnets, which are eight times the size.";
    LITTLE_ROOM_FOR_PODS = Warning "little-room-for-pods",
        "At their largest, the groups and their pods would use up the subnets of the new VPC.",
        "Give `network.cidr` a shorter prefix, or add `network.podCidr`. The VPC's range cannot change later.";
    NO_WAY_OUT = Error "no-way-out",
        "Nodes have no route to the AWS services or the images that they need.",
        "Add `network.endpoints: required`, or a NAT gateway.";
    API_CLOSED_TO_NODES = Error "api-closed-to-nodes",
        "Nodes could not reach the Kubernetes API, and would never join.",
        "Set `controlPlane.endpoint.private: true`.";
    MAY_NOT_REACH = Warning "may-not-reach",
        "Nodes or pods may have no way to the Kubernetes API or to an AWS service that they call.",
        "Add `required` to `network.endpoints`.";
    NO_HOME_FOR_PODS = Warning "no-home-for-pods",
        "No node could run CoreDNS or a controller that the spec asks for.",
        "Add a Linux group with no taints that starts with at least one node.";
    ADDON_REMOVED = Warning "addon-removed",
        "An add-on that the cluster depends on is set to `false`.",
        "Keep the add-on, or install what replaces it yourself.";
    INVALID_PRINCIPAL = Error "invalid-principal",
        "EKS makes no access entry for this principal, username or group.",
        "Give the ARN of an IAM role or user, and grant rights with `policies`.";
    NO_ADMIN = Warning "no-admin",
        "Nobody would administer the cluster.",
        "List `access.admins`, or leave `access.creator` on.";
    INVALID_POLICY = Error "invalid-policy",
        "IAM would refuse the inline policy.",
        "Give each statement an `Effect`, an `Action` and a `Resource`.";
    ROLE_CONFLICT = Error "role-conflict",
        "One role, role name or service account is put to two uses that exclude each other.",
        "Give each use a role of its own.";
    PODS_CANNOT_USE_ROLE = Warning "pods-cannot-use-role",
        "A node role has policies that no pod can use, since pods cannot reach the instance metadata service.",
        "Move the policies to `serviceAccounts`, or set `podsUseNodeRole: true` to give them to every pod.";
    RISKY = Warning "risky",
        "The setting works, but is unsafe or likely does not do what was meant.",
        "Check that it is meant.";
}
