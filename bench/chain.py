"""The least time in which AWS could make the reference job, from the time model in docs/sandbox.md.

It knows nothing of eksmith's stacks or steps. Each resource starts as soon as those that its own create call
names exist, and no time passes in between.
"""

OTHER = 3

# Seconds, and what has to be there first.
_RESOURCES: dict[str, tuple[int, list[str]]] = {
    "VPC": (OTHER, []),
    "subnets": (OTHER, ["VPC"]),
    "security group": (OTHER, ["VPC"]),
    "NAT gateway": (103, ["subnets"]),
    "default route": (OTHER, ["NAT gateway"]),
    "roles": (OTHER, []),
    "instance profile": (130, ["roles"]),
    "control plane": (480, ["subnets", "roles"]),
    "access entries": (OTHER, ["control plane", "roles"]),
    "vpc-cni and kube-proxy": (25, ["control plane"]),
    # It holds the cluster's security group, and for self-managed nodes the cluster's endpoint.
    "launch template": (OTHER, ["control plane", "security group"]),
    "managed groups": (115, ["launch template", "roles", "default route"]),
    "self-managed instances": (120, ["launch template", "instance profile", "default route"]),
    # Instances may boot while the network plugin is installed, and turn Ready once it is.
    "self-managed nodes": (0, ["self-managed instances", "access entries", "vpc-cni and kube-proxy"]),
    # Its pods need a Ready node, and every managed group of the job has a taint.
    "coredns": (45, ["self-managed nodes"]),
}


def longest(*, plugin_first: bool) -> tuple[int, tuple[str, ...]]:
    """Its seconds and its links. Groups are made side by side, so their number does not count.

    With `plugin_first`, no group is begun until the network plugin is there. AWS does not force that order, but
    without it a plugin that fails leaves each managed group waiting for its nodes for 23 minutes.
    """

    def ending_in(resource: str) -> tuple[int, tuple[str, ...]]:
        seconds, needs = _RESOURCES[resource]
        if plugin_first and resource in ("managed groups", "self-managed instances"):
            needs = [*needs, "vpc-cni and kube-proxy"]
        start, path = max(map(ending_in, needs), default=(0, ()))
        return start + seconds, (*path, f"{resource} {seconds}") if seconds else path

    return max(map(ending_in, _RESOURCES))
