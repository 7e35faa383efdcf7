"""What a Node object says, and a record of the nodes that come and go."""

import time
from contextlib import contextmanager

from eksmith_sandbox.kube.api import Watch, is_ready
from eksmith_sandbox.kube.workloads import wait_until

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
OUT_OF_LOAD_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"


def name_of(node):
    return node["metadata"]["name"]


def instance_of(node):
    return node["spec"]["providerID"].rsplit("/", 1)[1]


def zone_of(node):
    """The zone's letter."""
    return node["metadata"]["labels"][ZONE][-1]


def is_set_aside(node):
    """Whether it is cordoned, out of its load balancers, or without the labels by which pods spread."""
    return bool(
        node["spec"].get("unschedulable")
        or OUT_OF_LOAD_BALANCERS in node["metadata"]["labels"]
        or not {HOSTNAME, ZONE} <= node["metadata"]["labels"].keys()
    )


def is_serving(node):
    return is_ready(node) and not is_set_aside(node)


class NodeHistory:
    """`most` nodes were there at once. `ended` has the time and the last state of each that went."""

    def __init__(self):
        self.present, self.most, self.ended, self.changes = {}, 0, [], 0

    def note(self, node, exists):
        self.changes += 1
        if exists:
            self.present[node["metadata"]["uid"]] = node
        else:
            self.ended.append((time.monotonic(), self.present.pop(node["metadata"]["uid"])))
        self.most = max(self.most, len(self.present))


@contextmanager
def watch_nodes(api, label=""):
    """Sees every change to the nodes that a label selector matches."""
    history, path = NodeHistory(), f"/api/v1/nodes?labelSelector={label}"
    watch = Watch(api, path, history.note)
    try:
        yield history
        wait_until(
            lambda: {node["metadata"]["uid"] for node in api.items(path)} == set(history.present),
            "the watch to catch up",
        )
    finally:
        watch.stop()
